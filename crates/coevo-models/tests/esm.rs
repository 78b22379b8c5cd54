//! ESM-2 against Hugging Face transformers, on a tiny model. `benches/peers/esm_reference.py` wrote
//! the model and the reference.

mod common;

use std::collections::BTreeMap;

use coevo_models::esm::{Maps, PairInput, Published};
use coevo_nn::{Checkpoint, Cpu, Precision, Storage};
use common::{assert_close, load_esm, sequence, testdata, tiny_esm};
use ndarray::{Array2, Axis};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

fn reference() -> Checkpoint {
    Checkpoint::from_bytes(&testdata("esm2_tiny/reference.safetensors")).unwrap()
}

#[test]
fn embedding_logits_and_contacts_agree() {
    let reference = reference();
    for (precision, tolerance) in
        [(Precision::F32, 1e-5), (Precision::Bf16, 1e-1), (Precision::Int8, 1e-1)]
    {
        let cpu = Cpu::new(precision);
        let found =
            tiny_esm(&cpu).run(&cpu, &[reference.description.as_bytes()], Maps::Contacts).remove(0);
        let contacts = cpu.download(&found.contacts.unwrap()).mapv(|x| 1.0 / (1.0 + (-x).exp()));
        assert_close(&cpu.download(&found.embedding), &reference.matrices["embedding"], tolerance);
        assert_close(&found.logits, &reference.matrices["logits"], tolerance);
        assert_close(&contacts, &reference.matrices["contacts"], tolerance);
    }
}

#[test]
fn pair_inputs_are_made_from_the_attention_maps() {
    let (reference, cpu) = (reference(), Cpu::new(Precision::F32));
    let length = reference.description.len();
    let square = |map: &Array2<f32>, channel| {
        map.column(channel).to_shape((length, length)).unwrap().to_owned()
    };
    let symmetric = |head| {
        square(&reference.matrices["attention"], head)
            + square(&reference.matrices["attention"], head).t()
    };
    let pairs = |input| {
        let found =
            tiny_esm(&cpu).run(&cpu, &[reference.description.as_bytes()], Maps::Pairs(input));
        cpu.download(found[0].pairs.as_ref().unwrap())
    };

    let last_layer = pairs(PairInput::LastLayer);
    for head in 0..4 {
        let (map, sums) =
            (symmetric(4 + head), symmetric(4 + head).sum_axis(Axis(0)).insert_axis(Axis(0)));
        assert_close(&square(&last_layer, head), &(&map - sums.t().dot(&sums) / map.sum()), 1e-4);
    }

    let weights = testdata("esm2_tiny/model/model.safetensors");
    let weights = SafeTensors::deserialize(&weights).unwrap();
    let weights =
        coevo_nn::floats(&weights.tensor("esm.contact_head.regression.weight").unwrap()).unwrap();
    let strongest = pairs(PairInput::Strongest(3));
    for channel in 0..3 {
        let stronger = |head: &usize| {
            weights.iter().filter(|other| other.abs() > weights[*head].abs()).count()
        };
        let head = (0..8).find(|head| stronger(head) == channel).unwrap();
        assert_close(
            &square(&strongest, channel),
            &symmetric(head).mapv(|x| ((x + 1e-5).ln() + 6.0) / 2.0),
            1e-4,
        );
    }
    let logits = reference.matrices["contacts"].mapv(|p| (p / (1.0 - p)).ln() / 4.0);
    assert_close(&square(&strongest, 3), &logits, 1e-4);
}

#[test]
fn the_inner_layers_of_two_are_the_embedding_of_the_first_alone() {
    let (cpu, residues) = (Cpu::new(Precision::F32), sequence(30, 0));
    let config = String::from_utf8(testdata("esm2_tiny/model/config.json")).unwrap();
    let config = config.replace(r#""num_hidden_layers": 2"#, r#""num_hidden_layers": 1"#);
    let weights = testdata("esm2_tiny/model/model.safetensors");
    let weights = SafeTensors::deserialize(&weights).unwrap();
    let mut tensors: BTreeMap<_, _> = weights.tensors().into_iter().collect();
    let regression = TensorView::new(Dtype::F32, vec![1, 4], &[0; 16]).unwrap();
    tensors.insert("esm.contact_head.regression.weight".to_owned(), regression);
    let first = load_esm(&cpu, config.as_bytes(), &safetensors::serialize(tensors, None).unwrap());

    let [first, both] =
        [first, tiny_esm(&cpu)].map(|esm| esm.run(&cpu, &[&residues], Maps::Contacts).remove(0));
    assert_eq!(cpu.download(&both.inner.unwrap()), cpu.download(&first.embedding));
}

#[test]
fn a_result_does_not_depend_on_the_rest_of_its_batch() {
    let sequences = [1, 22, 23, 47, 600].map(|length| sequence(length, length as u64));
    let maps = Maps::Pairs(PairInput::Strongest(3));
    for precision in [Precision::F32, Precision::Bf16, Precision::Int8] {
        let cpu = Cpu::new(precision);
        let esm = tiny_esm(&cpu);
        let together = esm.run(&cpu, &sequences.each_ref().map(|sequence| &sequence[..]), maps);
        for (sequence, together) in sequences.iter().zip(together) {
            let alone = esm.run(&cpu, &[sequence], maps).remove(0);
            assert_eq!(
                cpu.download(&alone.embedding),
                cpu.download(&together.embedding),
                "{precision:?}"
            );
            assert_eq!(cpu.download(&alone.pairs.unwrap()), cpu.download(&together.pairs.unwrap()));
        }
    }
}

#[test]
fn other_architectures_and_broken_files_are_refused() {
    let config = String::from_utf8(testdata("esm2_tiny/model/config.json")).unwrap();
    let weights = testdata("esm2_tiny/model/model.safetensors");
    let refusal = |config: &str, weights: &[u8]| {
        Published::new(config.as_bytes(), &[weights])
            .and_then(|model| model.identity())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(&config.replace("rotary", "absolute"), &weights).contains("ESM-1"));
    assert!(refusal(&config.replace(": 24", ": 48"), &weights).contains("no 1×48 weight"));
    assert!(refusal(&config, &weights[..weights.len() - 1]).contains("not whole"));
    assert!(refusal("{\n\"hidden_size\": -1}", &weights).contains("line 2"));
}
