//! Workloads from a spreadsheet.

use crate::fixture::{Ran, Sandbox, canonical};

fn read(table: &str, more: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("layers.csv", table);
    sandbox.run(["workloads", "layers.csv"].iter().chain(more))
}

#[track_caller]
fn assert_reads(table: &str, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(|line| canonical(line)).collect();
    assert_eq!(
        read(table, &[])
            .succeeds()
            .stdout
            .lines()
            .collect::<Vec<_>>(),
        expected,
        "{table}"
    );
}

#[test]
fn a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
    for table in [
        "rule,shape,kernel,clamp,add\ndepthwise_conv,1x8x8x4,3,\"0,6\",\nreduce_sum,64x8,,,0.5\n",
        "\u{feff}Our layers, by shape;;;\r\n;;;\r\nRule;Shape;Kernel;Clamp;Add;;\r\nDEPTHWISE_CONV; 1x8x8x4 ;3;0,6\r\n\r\n;;;\r\nreduce_sum;64x8;;;0,5;\r\n",
        "Name\tOp\tInput shape\tkernel_size\tclamp\tadd\rfirst\tdepthwise_conv\t[1, 8, 8, 4]\t3.0\t0,6\t\rsecond\treduce_sum\t(64, 8)\t\t\t0.5",
        "workload,median_us\n\"depthwise_conv shape=1x8x8x4 kernel=3 clamp=0,6\",1.5\nreduce_sum shape=64x8 add=0.5,2\n",
    ] {
        assert_reads(
            table,
            &[
                "depthwise_conv shape=1x8x8x4 kernel=3 clamp=0,6",
                "reduce_sum shape=64x8 add=0.5",
            ],
        );
    }
}

#[test]
fn xnnpack_padding_is_the_total_of_an_axis() {
    let expected = [
        "depthwise_conv shape=1x112x96x32 kernel=3x5 pad=1x2",
        "depthwise_conv shape=1x14x14x8 kernel=3 stride=2 dilation=2 pad=0,1,1,2",
    ];
    assert_reads(
        "H,W,KH,KW,PH,PW,S,D,G\n112,96,3,5,2,4,1,1,32\n14,14,3,3,1,3,2,2,8\n",
        &expected,
    );
    assert_reads(
        "  h   w kh kw ph pw s d  g\n112  96  3  5  2  4 1 1 32\n 14  14  3  3  1  3 2 2  8\n",
        &expected,
    );
}

#[test]
fn thousands_may_be_grouped() {
    for channels in ["1,024", "1.024", "1\u{a0}024"] {
        assert_reads(
            &format!("H;W;KH;KW;G\n7;7;3;3;{channels}"),
            &["depthwise_conv shape=1x7x7x1024 kernel=3"],
        );
    }
}

#[test]
fn a_flag_may_give_the_rule_and_a_column_the_count() {
    let ran = read(
        "layer,shape,kernel,count\nstem,1x8x8x4,2,3\n",
        &["--rule", "pool_avg", "--json"],
    );
    let rows = ran
        .succeeds()
        .says("ignored the columns that name no key: `layer`")
        .json();
    assert_eq!(
        rows,
        [
            serde_json::json!({ "workload": canonical("pool_avg shape=1x8x8x4 kernel=2"), "count": 3 })
        ]
    );
}

#[test]
fn an_unclear_table_gets_its_line_and_cause() {
    for (table, cause) in [
        ("shape,kernel\n1x8x8x4,3\n", "line 2: the row names no rule"),
        (
            "rule,shape,kernel,strde\npool_max,1x8x8x4,3,2\n",
            "line 1: unknown column `strde`; did you mean `stride`?",
        ),
        (
            "rule,shape,axes\n\n\nreduce_sum,8x8,0,1\n",
            "line 4: 4 cells under 3 headings",
        ),
        (
            "rule;shape\nreduce_sum;16,777,216\n",
            "line 2: `shape=16,777,216`: this may be one number or several",
        ),
        ("rule,shape,pad,padding\n", "two columns are named `pad`"),
        ("H;W;KH;KW;G\n7;7;3;3;1.000\n", "line 2: G is `1.000`"),
        (
            "H,W,KH,KW,G\n# a note\n#N/A,7,3,3,8\n",
            "line 3: H is `#N/A`",
        ),
        ("H,W,KH,KW\n7,7,3,3\n", "line 2: the row has no G"),
        ("7,7,3,3,2,2,1,1,32\n", "no row of headings"),
    ] {
        read(table, &[]).refuses(cause);
    }
}

#[test]
fn no_row_or_key_is_dropped() {
    for table in [
        "layer,rule,shape,kernel,dtype,layout\n#1,pool_max,1x4x8x8,2,i8,nchw\n# a note, not a row\n",
        "#,rule,shape,kernel,dtype,layout\n# 1,pool_max,1x4x8x8,2,i8,nchw\nTotal,,,2\n",
        "rule,shape,kernel,dtype,layout\n#pool_avg,1x4x8x8,2\npool_max,1x4x8x8,2,i8,nchw\n",
        "workload,dtype,layout,median_us\npool_max shape=1x4x8x8 kernel=2,i8,nchw,1.5\n",
        "workload,rule,kernel,layout\npool_max dtype=i8 shape=1x4x8x8 kernel=2x2,pool_max,2,nchw\n",
        "workload,shape,kernel,dtype,layout\npool_max,1x4x8x8,2,i8,nchw\n",
        "workload,op,shape,kernel,dtype,layout\nour network,pool_max,1x4x8x8,2,i8,nchw\n",
        "rule,shape,kernel,data_type,DataLayout\npool_max,1x4x8x8,2,i8,NCHW\n",
        "rule;shape;KernelSize;type;format\npool_max;torch.Size([1, 4, 8, 8]);(2,);torch.int8;channels_first\n",
    ] {
        assert_reads(
            table,
            &["pool_max dtype=i8 shape=1x4x8x8 layout=nchw kernel=2"],
        );
    }
    assert_reads(
        "rule,shape\nreduce_sum,\"32x1,024\"\nreduce_mean,\"[128, 256]\"\n",
        &["reduce_sum shape=32x1024", "reduce_mean shape=128x256"],
    );
}

#[test]
fn a_column_that_may_change_the_workload_is_never_ignored() {
    for (column, cell, cause) in [
        ("stride_h", "2", "unknown column `stride_h`"),
        ("pad top", "1", "unknown column `pad_top`"),
        ("batch size", "8", "unknown column `batch_size`"),
        ("S", "2", "unknown column `s`"),
        ("quant", "int8", "holds `int8`; name it `dtype`"),
        ("order", "NCHW", "name it `layout`"),
        ("stride", "2 pad=1", "not one value"),
    ] {
        let table = format!("rule,shape,kernel,{column}\npool_max,1x8x8x4,3,{cell}\n");
        read(&table, &[]).refuses(cause);
    }
    for (table, cause) in [
        (
            "workload,dtype\nreduce_sum dtype=f16 shape=8,i8\n",
            "both `dtype=f16` and `dtype=i8`",
        ),
        (
            "name,rule,shape\na,reduce_sum,8\n#b,reduce_sum,9\n",
            "line 3: `#b` may start a comment",
        ),
        ("M,N,K\n1,2,3\n", "give --rule"),
    ] {
        read(table, &[]).refuses(cause);
    }
}

#[test]
fn the_columns_of_a_users_rule_are_its_keys() {
    for table in [
        "M,N,K\n16,64,1024\n32,64,1536\n",
        "Our shapes\n\nM;N;K;Notes\r\n16;64.0;1024;the first one\r\n32;64;1\u{a0}536\r\nTotal;128;2560\r\n",
        "id,K,M,N\n#1,\"1,024\",16,64\n#2,\"1,536\",32,64\n",
        "M N K\n16 64 1024\n#24 64 1024\n32 64 1536\n",
    ] {
        let ran = read(table, &["--rule", "gemm"]).succeeds();
        assert_eq!(
            ran.stdout, "gemm k=1024 m=16 n=64\ngemm k=1536 m=32 n=64\n",
            "{table}"
        );
    }
    let own = |table| read(table, &["--rule", "scan"]);
    assert_eq!(own("axis\n1\n").succeeds().stdout, "scan axis=1\n");
    own("m,n\n-,-\n8,8\n").refuses("line 2: `m` is `-`");
    own("n;alpha\n8;0,5\n").refuses("line 2: `0,5` can be read in two ways");
    own("n,tile\n8,\"128,256\"\n").refuses("two ways");
}

#[test]
fn m_n_and_k_also_serve_the_built_in_product() {
    let ran = read("M,N,K\n16,\"1,536\",384\n", &["--rule", "nn:matmul"]).succeeds();
    assert_eq!(
        ran.stdout.trim(),
        canonical("nn:matmul shape=16x384 n=1536")
    );
}
