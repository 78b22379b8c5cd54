//! Training on made-up proteins whose structure and sites follow from simple rules.

mod common;

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use coevo_models::contacts::{self, Chain, ContactNetwork};
use coevo_models::esm::Maps;
use coevo_models::sites::{self, Annotated, Labelled, Layers, Partner, SiteNetwork, Supplied};
use coevo_models::training::{Monitor, Schedule, Split, Store, Trainer, Validation};
use coevo_models::{Error, Model};
use coevo_nn::{Cpu, Precision};
use common::{sequence, tiny_esm};

/// A store that counts what it is given, and fails once it has been given `room` entries.
#[derive(Default)]
struct Memory {
    entries: Mutex<HashMap<String, Bytes>>,
    puts: AtomicUsize,
    room: Option<usize>,
}

impl Store for Memory {
    fn get(&self, key: &str) -> io::Result<Option<Bytes>> {
        Ok(self.entries.lock().unwrap().get(key).cloned())
    }

    fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        if Some(self.puts.fetch_add(1, Ordering::Relaxed)) == self.room {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.entries.lock().unwrap().insert(key.to_owned(), Bytes::copy_from_slice(bytes));
        Ok(())
    }
}

#[derive(Default)]
struct Curve(Mutex<Vec<Validation>>);

impl Monitor for Curve {
    fn progress(&self, _: &'static str, _: usize, _: usize) {}

    fn validated(&self, point: &Validation) {
        self.0.lock().unwrap().push(point.clone());
    }
}

fn schedule(epochs: f32) -> Schedule {
    Schedule {
        epochs,
        batch: 2,
        rate: 0.01,
        weight_decay: 0.01,
        muon: true,
        validations: 3,
        seed: 0,
    }
}

/// So many proteins for training, and four for validation.
fn split<T>(count: u64, example: impl Fn(Vec<u8>) -> T) -> Split<T> {
    let [training, validation] = [0..count, count..count + 4]
        .map(|seeds| seeds.map(|seed| example(sequence(40, seed))).collect());
    Split { training, validation }
}

/// Trains on a ring of 30 residues to the turn, and returns the checkpoint and the curve.
fn train_contacts(
    features: &Memory,
    states: &Memory,
    epochs: f32,
) -> Result<(Vec<u8>, Vec<Validation>), Error> {
    let place = |at: usize| (at as f32 * std::f32::consts::TAU / 30.0).sin_cos();
    let cb: Vec<_> = (0..40)
        .map(|at| (at != 7).then(|| [15.0 * place(at).0, 15.0 * place(at).1, 0.1 * at as f32]))
        .collect();
    let (backend, monitor) = (&Cpu::new(Precision::Bf16), &Curve::default());
    let trainer = Trainer { backend, esm: &tiny_esm(backend), features, states, monitor };
    let config = contacts::Config {
        node_widths: vec![16; 2],
        channels: 16,
        dilations: vec![1],
        ..Default::default()
    };
    let mut model = Model::<_, ContactNetwork>::random(backend, config, trainer.esm.identity(), 0)?;
    let chains = split(16, |sequence| Chain { sequence, cb: cb.clone() });
    contacts::train(&trainer, &mut model, &chains, &[], &schedule(epochs))?;
    Ok((model.to_bytes(backend), monitor.0.lock().unwrap().clone()))
}

#[test]
fn the_contact_network_learns_a_fold() {
    let (_, curve) = train_contacts(&Memory::default(), &Memory::default(), 12.0).unwrap();
    assert!(curve[2].loss < 0.7 * curve[0].loss && curve[2].score > 0.8, "{curve:?}");
}

#[test]
fn a_stopped_run_goes_on_to_the_same_weights_and_reads_no_protein_twice() {
    let features = Memory::default();
    let (unbroken, _) = train_contacts(&features, &Memory::default(), 1.5).unwrap();
    let stored = features.puts.load(Ordering::Relaxed);

    let states = Memory { room: Some(1), ..Memory::default() };
    assert!(matches!(train_contacts(&features, &states, 1.5), Err(Error::Io(_))));
    let (resumed, curve) = train_contacts(&features, &states, 1.5).unwrap();
    assert!(resumed == unbroken && curve.len() == 3);
    // One state was kept and one refused, which leaves two to write.
    assert_eq!((states.puts.into_inner(), features.puts.into_inner()), (4, stored));
}

#[test]
fn the_site_network_learns_a_rule_for_each_partner_and_survives_saving() {
    let rule = |partner, residue: &u8| [b"FWYLI", b"DEKRH"][partner as usize].contains(residue);
    let labelled = split(48, |sequence| {
        let partner = Partner::ALL[usize::from(sequence[0] > b'K')];
        Labelled {
            sites: sequence.iter().map(|residue| rule(partner, residue)).collect(),
            cluster: format!("{sequence:?}"),
            sequence,
            partner,
            evidence: None,
            supplied: Supplied::default(),
        }
    });
    let annotated = split(16, |sequence| Annotated {
        states: vec![b'E'; 40],
        rsa: vec![Some(0.25); 40],
        sequence,
    });
    let (backend, store) = (&Cpu::new(Precision::Bf16), &Memory::default());
    let trainer = Trainer {
        backend,
        esm: &tiny_esm(backend),
        features: store,
        states: store,
        monitor: &Curve::default(),
    };
    let config = sites::Config {
        members: 2,
        window: 1,
        context_layers: 1,
        hidden: vec![32],
        structure_width: 8,
        ..Default::default()
    };
    let mut model =
        Model::<_, SiteNetwork>::random(backend, config, trainer.esm.identity(), 0).unwrap();
    sites::train_structure(&trainer, &mut model, &annotated, &schedule(15.0)).unwrap();
    sites::train(&trainer, &mut model, &labelled, Layers::All, &schedule(10.0)).unwrap();

    let bytes = model.to_bytes(backend);
    let model =
        Model::<_, SiteNetwork>::from_bytes(backend, &bytes, trainer.esm.identity()).unwrap();
    let unseen = sequence(60, 99);
    let (found, _) = model.predict(
        backend,
        &unseen,
        &trainer.esm.run(backend, &[&unseen], Maps::Contacts)[0],
        None,
        &Supplied::default(),
    );
    for partner in Partner::ALL {
        let right = found
            .sites(partner)
            .into_iter()
            .zip(&unseen)
            .filter(|(p, residue)| (*p > 0.5) == rule(partner, residue))
            .count();
        assert!(right >= 56, "{partner:?}: {right}");
    }
    assert_eq!(found.ss3(), "E".repeat(60));
    assert!((found.rsa().mean().unwrap() - 0.25).abs() < 0.05);

    let refusal = |bytes: &[u8], language_model| {
        Model::<_, ContactNetwork>::from_bytes(backend, bytes, language_model).err()
    };
    assert!(matches!(refusal(&bytes, trainer.esm.identity()), Some(Error::OtherNetwork { .. })));
    let other =
        Model::<_, SiteNetwork>::from_bytes(backend, &bytes, &common::language_model(24, 4));
    assert!(matches!(other, Err(Error::OtherLanguageModel { .. })));
    let mut later = coevo_nn::Checkpoint::from_bytes(&bytes).unwrap();
    later.description = later.description.replace(r#""format":1"#, r#""format":2"#);
    assert!(matches!(
        refusal(&later.to_bytes(coevo_nn::Stored::F16), trainer.esm.identity()),
        Some(Error::Version(2))
    ));
}
