//! Every rule against a second opinion that shares no code with the reference.

use crate::fixture::{KERNTUNE, Ran, Sandbox, root};

#[test]
#[ignore = "needs PyTorch, which .ci/setup/python.sh installs"]
fn random_workloads_agree_with_pytorch() {
    let sandbox = Sandbox::new();
    let mut script = sandbox.program(root().join("target/python/bin/python"));
    script
        .arg(root().join("tests/pytorch/against_pytorch.py"))
        .arg(KERNTUNE);
    assert!(
        Ran::of(&mut script)
            .succeeds()
            .stdout
            .contains("400 of 400")
    );
}
