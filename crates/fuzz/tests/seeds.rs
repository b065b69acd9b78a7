use std::{fs, panic, path::Path};

#[test]
fn every_seed_and_every_past_finding_passes() {
    for (name, target) in cairn_fuzz::TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(name);
        for seed in folder.read_dir().unwrap().map(|it| it.unwrap().path()) {
            let input = fs::read(&seed).unwrap();
            assert!(panic::catch_unwind(|| target(&input)).is_ok(), "{}", seed.display());
        }
    }
}
