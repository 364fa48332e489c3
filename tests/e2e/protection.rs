//! Deletion protection and namespace protection, through the real API server.

use crate::harness::*;

const SERVING: &str = "--webhook-listen 127.0.0.1:0 --webhook-host 127.0.0.1";
const LABEL: &str = "orkestra.io/deletion-protection";

impl Lab {
    /// The status and the message of a deletion that is only tried.
    fn try_delete(&self, kind: &str, name: &str) -> (u16, String) {
        let (code, answer) =
            self.cluster
                .send("DELETE", &(self.url(kind, name) + "?dryRun=All"), None);
        (code, answer["message"].text().into())
    }

    fn try_unlabel(&self, kind: &str) -> u16 {
        let patch = json!({"metadata": {"labels": {LABEL: null}}});
        self.cluster
            .send(
                "PATCH",
                &self.url(kind, "a"),
                Some(("application/merge-patch+json", &patch)),
            )
            .0
    }
}

#[test]
fn a_protected_cr_and_its_crd_cannot_be_deleted_until_someone_says_so() {
    let lab = Lab::new("protected");
    let entries = [
        (
            "thing",
            "resync: 1s\ndeletionProtection: {strictMode: false}",
        ),
        ("vault", "resync: 1s"),
        (
            "scrap",
            "resync: 1s\ndeletionProtection: {protectCRs: false, protectCRD: false}",
        ),
    ];
    lab.katalog(&entries)
        .append("security: {deletionProtection: {strictMode: true}}");
    for kind in ["Thing", "Vault", "Scrap"] {
        lab.define(kind, json!({})).put(kind, "a", json!({}));
    }
    let host = lab.host(SERVING);

    until("the CR is protected", || {
        lab.try_delete("Thing", "a").0 == 403
    });
    until("the other is too", || lab.try_delete("Vault", "a").0 == 403);
    assert_has(&lab.try_delete("Thing", "a").1, LABEL);
    assert_eq!(
        lab.try_delete("CustomResourceDefinition", "things.protected.test")
            .0,
        403
    );
    assert_eq!(
        lab.try_delete("CustomResourceDefinition", "scraps.protected.test")
            .0,
        200
    );
    assert_eq!(lab.try_delete("Scrap", "a").0, 200);

    assert_eq!(
        (lab.try_unlabel("Vault"), lab.try_unlabel("Thing")),
        (403, 200)
    );
    host.resyncs(2);
    lab.delete("Thing", "a");
    lab.patch("Vault", "a", json!({"spec": {"still": "editable"}}));

    lab.edit("katalog.yaml", "{strictMode: true}", "{enabled: false}");
    until("nothing is protected", || {
        lab.try_delete("Vault", "a").0 == 200
    });
}

#[test]
fn a_barred_namespace_takes_no_cr_but_lets_one_go() {
    let lab = Lab::new("guarded-home");
    lab.define("Thing", json!({})).thing("");
    lab.append("security: {namespaceProtection: {restrictedNamespaces: ['*-vault']}}");
    lab.apply(json!({"kind": "Namespace", "metadata": {"name": "guarded-vault"}}));
    let in_vault = |name: &str| {
        let mut resource = lab.resource("Thing", name, json!({}));
        resource["metadata"] =
            json!({"name": name, "namespace": "guarded-vault", "finalizers": ["example.com/held"]});
        resource
    };
    lab.apply(in_vault("old"));
    let _host = lab.host(SERVING);

    let url = lab.url("Thing", "guarded-vault/") + "?dryRun=All";
    until("a new CR is refused", || {
        lab.cluster
            .send("POST", &url, Some(("application/json", &in_vault("new"))))
            .0
            == 403
    });
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");

    lab.delete("Thing", "guarded-vault/old");
    lab.patch(
        "Thing",
        "guarded-vault/old",
        json!({"metadata": {"finalizers": null}}),
    );
    lab.wait_gone("Thing", "guarded-vault/old");
}
