//! The weights that come with this release.

use coevo_models::Model;
use coevo_models::contacts::homodimer::HomodimerNetwork;
use coevo_models::contacts::{Calibration, ContactNetwork};
use coevo_models::esm::Identity;
use coevo_models::sites::SiteNetwork;
use coevo_nn::{Cpu, Precision};

#[test]
fn every_network_opens_for_the_two_published_models_and_for_no_other() {
    let cpu = Cpu::new(Precision::F32);
    for (layers, width, fingerprint) in
        [(12, 480, "57db5d2dc3b60b3f"), (33, 1280, "0ff7c426edd60270")]
    {
        let published = Identity { layers, width, heads: 20, fingerprint: fingerprint.to_owned() };
        let contacts = Model::<_, ContactNetwork>::shipped(&cpu, &published).unwrap();
        let sites = Model::<_, SiteNetwork>::shipped(&cpu, &published).unwrap();
        assert!(contacts.fitted.fusion.is_fitted() && sites.fitted.fusion.is_fitted());
        let homodimer = Model::<_, HomodimerNetwork>::shipped(&cpu, &published).unwrap();
        assert!(![contacts.fitted.calibration, homodimer.fitted].contains(&Calibration::default()));
        assert_eq!(homodimer.config.pair_input, contacts.config.pair_input);
        assert!(sites.fitted.calls.iter().all(Option::is_some));

        let fine_tuned = Identity { fingerprint: "0123456789abcdef".to_owned(), ..published };
        assert!(Model::<_, ContactNetwork>::shipped(&cpu, &fine_tuned).is_none());
    }
}
