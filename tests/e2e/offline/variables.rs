//! `$(NAME)` in a workload's `env`.

use crate::harness::*;

fn names(rendered: &Rendered) -> Vec<String> {
    let pod = &rendered.get("Deployment", "api")["spec"]["template"]["spec"];
    let env = pod["containers"][0]["env"].items();
    env.iter()
        .map(|variable| variable["name"].text().into())
        .collect()
}

/// The order of the variables of a Deployment that uses a database, in a Katalog and in a System.
fn orders(env: &str) -> [Vec<String>; 2] {
    let folder = Folder::with(&format!(
        "imports: [{{motif: database, as: db}}]\noperatorBox:
           onReconcile: {{deployments: [{{name: api, image: api, uses: [db], env: {env}}}]}}"
    ));
    folder.write(
        "system.yaml",
        &format!(
            "system: shop
             owner: team
             environments: {{dev: {{}}}}
             components: {{api: {{image: api, uses: [db], env: {env}}}}}
             resources: {{db: {{type: database}}}}"
        )
        .replace("\n             ", "\n"),
    );

    let system = folder.konsort("system render -o json").ok();
    [
        names(&folder.render(json!({}))),
        names(&Rendered(system.parse().unwrap())),
    ]
}

#[test]
fn a_variable_comes_after_those_that_it_refers_to_and_no_other_moves() {
    let plain = orders("{A: a, B: b, C: c, D: d}");
    let referring = orders("{A: '$(B)/shop', B: 'db://$(PGHOST)', C: '$(D)', D: d}");

    for (plain, referring) in plain.iter().zip(referring) {
        let mut expected = vec!["D", "C"];
        for injected in &plain[4..] {
            expected.push(injected);
            if injected == "PGHOST" {
                expected.extend(["B", "A"]);
            }
        }
        assert_eq!(referring, expected);
    }
}

#[test]
fn a_reference_that_no_move_would_mend_moves_nothing() {
    let plain = orders("{A: a, B: b, C: c}");
    for env in [
        "{A: '$$(PGHOST) $(UNKNOWN) $(C', B: '$(A)', C: '$(C):/bin'}",
        "{A: '$(B)', B: '$(A)', C: c}",
    ] {
        assert_eq!(orders(env), plain, "{env}");
    }
}
