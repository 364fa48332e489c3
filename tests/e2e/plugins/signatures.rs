//! `--trust`, with signatures that the real cosign has put into a real registry.

use std::process::Command;

use super::*;

/// A registry with the probe under several names, and the keys `good` and `other`.
struct Signing {
    folder: Folder,
    address: String,
    /// Whether cosign writes bundles, as it does since version 3.
    is_bundle: bool,
}

impl Signing {
    fn cosign(&self, words: &str) -> String {
        run(Command::new(conda("cosign"))
            .current_dir(self.folder.path(""))
            .env("HOME", self.folder.path(""))
            .env("DOCKER_CONFIG", self.folder.path("docker"))
            .env("COSIGN_PASSWORD", "")
            .args(words.split(' ')))
        .ok()
    }

    fn konsort(&self, words: &str) -> Ran {
        run(konsort()
            .current_dir(self.folder.path(""))
            .env("DOCKER_CONFIG", self.folder.path("docker"))
            .env("KONSORT_CACHE", self.folder.path("cache"))
            .args(words.split(' ')))
    }

    /// Pushes a version of the probe, and gives its pinned reference.
    fn push(&self, name: &str, version: u32) -> String {
        self.folder
            .write_bytes("probe.wasm", &probe(version, "good"));
        let pinned = self.folder.konsort(&format!(
            "plugin push probe.wasm oci://{}/plugins/{name}:1",
            self.address
        ));
        pinned.ok().trim().into()
    }

    fn sign(&self, command: &str, key: &str, pinned: &str) {
        self.cosign(&format!(
            "{command} --key {key}.key --use-signing-config=false --tlog-upload=false --new-bundle-format={} -y {}",
            self.is_bundle,
            pinned.trim_start_matches("oci://")
        ));
    }

    fn inspect(&self, reference: &str) -> Ran {
        self.konsort(&format!(
            "plugin inspect {reference} --trust {}/plugins=good.pub",
            self.address
        ))
    }

    /// Gives the tag under which the registry has one artifact's signatures to another.
    fn lend_signature(&self, name: &str, from: &str, to: &str) {
        let ending = if self.is_bundle { "" } else { ".sig" };
        let tag = |pinned: &str| {
            let digest = pinned.rsplit(':').next().unwrap();
            self.folder.path(&format!("registry/docker/registry/v2/repositories/plugins/{name}/_manifests/tags/sha256-{digest}{ending}"))
        };
        std::fs::rename(tag(from), tag(to)).unwrap();
    }
}

fn only_a_trusted_signature_of_the_artifact_counts(is_bundle: bool) {
    let folder = Folder::new("signing");
    let (server, address) = start_registry(&folder);
    let signing = Signing {
        folder,
        address,
        is_bundle,
    };
    for key in ["good", "other"] {
        signing.cosign(&format!("generate-key-pair --output-key-prefix {key}"));
    }

    let unsigned = signing.push("unsigned", 0);
    signing.inspect(&unsigned).fails_with("it is not signed");

    let strangers = signing.push("strangers", 0);
    signing.sign("sign", "other", &strangers);
    signing
        .inspect(&strangers)
        .fails_with("not by a trusted key");

    let (lender, borrower) = (signing.push("lent", 1), signing.push("lent", 0));
    signing.sign("sign", "good", &lender);
    signing.lend_signature("lent", &lender, &borrower);
    signing.inspect(&borrower).fails_with(if is_bundle {
        "cannot trust"
    } else {
        "another artifact"
    });

    let attested = signing.push("attested", 0);
    signing.folder.write("claim.json", "{}");
    signing.sign("attest --predicate claim.json", "good", &attested);
    signing.inspect(&attested).fails_with(if is_bundle {
        "no signature"
    } else {
        "it is not signed"
    });

    let compiled = |folder: &Folder| {
        folder.path("cache/compiled").exists() && !folder.files("cache/compiled").is_empty()
    };
    assert!(!compiled(&signing.folder));
    let signed = signing.push("signed", 0);
    signing.sign("sign", "other", &signed);
    signing.sign("sign", "good", &signed);
    let by_tag = format!("oci://{}/plugins/signed:1", signing.address);
    assert_has(&signing.inspect(&by_tag).ok(), "name: probe");
    assert!(compiled(&signing.folder));

    let beside = format!(
        "plugin inspect {signed} --trust {}/plug=good.pub",
        signing.address
    );
    signing
        .konsort(&beside)
        .fails_with("no key is trusted for it");
    signing
        .folder
        .thing(&probed("", "").replace("./probe.wasm", &format!("'{unsigned}'")));
    signing.konsort("validate").ok();

    drop(server);
    signing.inspect(&signed).ok();
    signing
        .konsort(&format!("validate --trust {}=good.pub", signing.address))
        .fails_with("it is not signed");
}

#[test]
fn only_a_trusted_bundle_of_the_artifact_counts_also_from_the_cache() {
    only_a_trusted_signature_of_the_artifact_counts(true);
}

#[test]
fn only_a_trusted_signature_of_the_older_form_counts_also_from_the_cache() {
    only_a_trusted_signature_of_the_artifact_counts(false);
}
