use proptest::prelude::*;

use super::*;
use crate::source::{of, text};

fn read(content: &str, query: Query) -> Alignment {
    Alignment::read(of(content), query).unwrap()
}

fn refusal(content: &str, query: Query) -> String {
    Alignment::read(of(content), query).unwrap_err().to_string()
}

fn rows(alignment: &Alignment) -> Vec<String> {
    alignment.rows.rows().into_iter().map(|row| text(row.as_slice().unwrap())).collect()
}

#[test]
fn every_format_gives_the_same_rows() {
    let cases = [
        (Format::Fasta, ">q\nMK-VL\n>a\nMRG\n-L\n"),
        (Format::Fasta, ">q\nmk.vl\n>a\nmrg.l\n"),
        (Format::Fasta, ">q\nMk-VL*\n>a\nMRG-L*\n"),
        (Format::A2m, ">q\nMK.VL\n>a\nMRg-L\n"),
        (Format::A3m, "#4\t1\n>ss_pred\nCCHH\n>ss_conf\n9981\n>q\nMKVL\n>a\nMRgg-L\n\0"),
        (Format::Psicov, "MKVL\r\nMR-L\r\n"),
        (Format::Stockholm, "# STOCKHOLM 1.0\nq MK.\na MRg\n#=GC RF xx.\n\nq VL\na -L\n//\n"),
        (Format::Clustal, "CLUSTAL W\n\nq MK- 2\nq MRG 3\n  *:\n\nq VL 4\nq -L 4\n"),
    ];
    for (format, content) in cases {
        let alignment = read(content, Query::First);
        assert_eq!((alignment.format, alignment.query.sequence.as_str()), (format, "MKVL"));
        assert_eq!(rows(&alignment), ["MKVL", "MR-L"], "{content:?}");
    }
}

#[test]
fn a_named_query_brings_its_columns_and_numbering() {
    let content = ">first\nMKVL\n>sp|P1|NAME/10-14\nMRgg-L\n";
    for name in ["sp|P1|NAME/10-14", "sp|P1|NAME", "P1"] {
        let alignment = read(content, Query::Named(name));
        assert_eq!(rows(&alignment), ["MKL", "MRL"]);
        assert_eq!([0, 1, 2].map(|column| alignment.number_of_column(column)), [10, 11, 14]);
    }
    assert_eq!(refusal(content, Query::Named("P")), "no row is named `P`; the first is `first`");
    assert_eq!(rows(&read("MKVL\nMR-L\n", Query::Named("2"))), ["MKL", "MRL"]);
}

#[test]
fn blocks_are_paired_stacked_or_chosen() {
    let two_chains = ">101\nMKV\n>a\nMR-\n\0>102\nWY\n>b\nWaF\n\0";
    let paired = read(two_chains, Query::First);
    assert_eq!(rows(&paired), ["MKVWY", "MR-WF"]);
    assert_eq!(paired.chain_lengths, [3, 2]);
    assert_eq!(rows(&read(two_chains, Query::Named("102"))), ["WY", "WF"]);
    assert_eq!(rows(&read(">101\nMKV\n\0>101\nMKV\n>a\nMR-\n", Query::First)).len(), 3);
    assert!(refusal(">101\nMKV\n\0>102\nWY\n>b\nWF\n", Query::First).contains("2 alignments"));
}

#[test]
fn a_protein_finds_its_row_range_or_chain() {
    let of = |content, id, sequence| {
        let protein = Protein::new(id, sequence);
        let alignment = read(content, Query::Of(&protein));
        assert_eq!(alignment.query, protein);
        (rows(&alignment).join(" "), alignment.columns)
    };
    assert_eq!(of(">a\nMKV\n>b\nM-W\n", "p", "MW"), ("MV MW".into(), vec![0, 1]));
    assert_eq!(of(">a/3-4\nVL\n>b\nI-\n", "p", "MKVLA"), ("VL I-".into(), vec![2, 3]));
    assert_eq!(of(">a\nMKVL\n>b\nMRI-\n", "p/2-3", "KV"), ("KV RI".into(), vec![0, 1]));
    assert_eq!(of(">a\nmKV\n>b\n.RI\n", "p", "KV"), ("KV RI".into(), vec![0, 1]));
    let complex = "#2,2\t1,1\n>101\t102\nMKWY\n>a\nMR--\n>b\n--WF\n";
    assert_eq!(of(complex, "p", "WY"), ("WY WF".into(), vec![0, 1]));
}

#[test]
fn another_protein_is_refused_by_name() {
    let message = refusal(">a\nMKVL\n>b\nM-VL\n", Query::Of(&Protein::new("mine", "MKAL")));
    assert!(message.contains("`mine`") && message.ends_with("V where the sequence has A3"));
    assert!(refusal(">a\nMKVL\n", Query::Of(&Protein::new("short", "MKV"))).contains("`short`"));
}

#[test]
fn damage_is_reported_with_its_line() {
    let cases = [
        (">a\nMKV\n>b\nMK\n", "line 3: row `b` has 2 columns, and the first row 3: these"),
        (">a\nMKV\n>b\nMaa-\n", "line 3: row `b` has 2 match columns"),
        (">a\nMKV\n>b\nM\nK9\n", "line 5: `9` is neither"),
        ("MKV\nM-\n", "line 2: row 2 has 2 columns"),
        (">a\n---\n>b\nMKV\n", "line 1: the query row has no"),
        ("# STOCKHOLM 1.0\na MKV\n", "line 2: the alignment does not end"),
        ("# nothing\n", "it holds no sequences"),
    ];
    for (content, start) in cases {
        let message = refusal(content, Query::First);
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn rna_is_recognised() {
    let rna = read(">a\nACGUACGUAC\n>b\nAC..ACGUUC\n", Query::First);
    assert!(rna.is_nucleic() && rows(&rna)[1] == "AC--ACGUUC");
    assert!(!read(">a\nMKVLAWYDEF\n>b\nMKVLAWYDEF\n", Query::First).is_nucleic());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn insertions_and_wrapping_never_change_the_columns(
        others in prop::collection::vec(prop::collection::vec(("[A-Z-]", "[a-z]{0,2}"), 6), 1..6),
        wrap in 1usize..20,
    ) {
        let (mut content, mut expected) = (">q\nMKVLAW\n".to_owned(), vec!["MKVLAW".to_owned()]);
        for row in &others {
            let full: String = row.iter().flat_map(|(state, insert)| [&**state, insert]).collect();
            let lines: Vec<_> = full.as_bytes().chunks(wrap).map(text).collect();
            content += &format!(">row\n{}\n", lines.join("\n"));
            expected.push(row.iter().map(|(state, _)| &**state).collect());
        }
        prop_assert_eq!(rows(&read(&content, Query::First)), expected);
    }
}
