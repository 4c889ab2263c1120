//! What a T1 file says is read as Python would, or refused.

use serde_json::{Value, json};

use crate::fixture::{Ran, Sandbox};

fn list(t1: &Value) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("t1.json", format!("{t1:#}"));
    sandbox.run(["space", "--spec", "t1.json", "--list"])
}

fn with_values(values: Value) -> Value {
    json!({"ConfigurationSpace": {"TuningParameters": [{"Name": "x", "Values": values}]}})
}

#[test]
fn values_are_python() {
    for values in [
        "{1,2}",
        " (1, 2)",
        "1, 1 + 1",
        "sorted({2, 1})",
        "[1 << i for i in range(2)]",
    ] {
        assert_eq!(
            list(&with_values(values.into())).succeeds().stdout,
            "x=1\nx=2\n",
            "{values}"
        );
    }
    for one in [json!("{4}"), json!("2**2"), json!(4)] {
        assert_eq!(list(&with_values(one)).succeeds().stdout, "x=4\n");
    }
    for values in [
        json!("np.arange(1, 5)"),
        json!("2 * [1]"),
        json!({"min": 1}),
        json!([[1, 2]]),
        json!(null),
    ] {
        list(&with_values(values)).refuses("`x`");
    }
}

#[test]
fn no_key_of_the_space_is_skipped() {
    let knobs = json!([{"name": "x", "type": "int", "values": "[1, 2]"}]);
    let conditions = json!([{"expression": "x > 1", "parameters": ["x"]}]);
    let early =
        json!({"configurationSpace": {"tuningParameters": knobs, "conditions": conditions}});
    assert_eq!(list(&early).succeeds().stdout, "x=2\n");
    for (t1, cause) in [
        (
            json!({"ConfigurationSpace": {"TuningParameters": knobs, "Constraints": conditions}}),
            "unknown field `Constraints`",
        ),
        (
            json!({"ConfigurationSpace": {"TuningParameters": knobs}, "Conditions": conditions}),
            "belong in `ConfigurationSpace`",
        ),
        (
            json!({"ConfigurationSpace": {"TuningParameters": [{"Name": "x", "Values": [1], "Defualt": 1}]}}),
            "unknown field `Defualt`",
        ),
    ] {
        list(&t1).refuses(cause).says("t1.json");
    }
}
