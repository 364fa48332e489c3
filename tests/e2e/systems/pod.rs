//! Runs a StatefulSet's container as a process. Only paths and addresses are mapped.
//!
//! The pod's own address and its loopback are two addresses of this machine's loopback.

use std::{
    collections::BTreeMap,
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Command,
};

use super::*;

pub struct Pod {
    pub address: Ipv4Addr,
    loopback: Ipv4Addr,
    container: Value,
    env: BTreeMap<String, String>,
    /// Each mount's path in the container, and its folder here.
    mounts: Vec<(String, PathBuf)>,
}

/// A workload's variables, as the kubelet would give them.
pub fn environment(lab: &Lab, workload: &Value) -> BTreeMap<String, String> {
    let resolve = |variable: &Value| {
        let value = variable["valueFrom"].get("secretKeyRef").map_or(
            variable["value"].text().into(),
            |source| {
                let name = format!(
                    "{}/{}",
                    workload.namespace().unwrap(),
                    source["name"].text()
                );
                secret_value(&lab.must("Secret", &name), source["key"].text())
            },
        );
        (variable["name"].text().into(), value)
    };
    workload["spec"]["template"]["spec"]["containers"][0]["env"]
        .items()
        .iter()
        .map(resolve)
        .collect()
}

impl Pod {
    /// A claim's folder is named after its UID, so data is found again only if the claim has stayed.
    pub fn new(lab: &Lab, workload: &Value, disk: &Path, number: u8) -> Self {
        let [.., high, low] = std::process::id().to_be_bytes();
        let [address, loopback] =
            [2, 3].map(|end| Ipv4Addr::new(127, high | 128, low, number * 4 + end));
        let spec = &workload["spec"]["template"]["spec"];
        let (container, env) = (spec["containers"][0].clone(), environment(lab, workload));
        let mut pod = Self {
            address,
            loopback,
            container,
            env,
            mounts: Vec::new(),
        };
        let named = |kind, name: &Value| {
            lab.must(
                kind,
                &format!("{}/{}", workload.namespace().unwrap(), name.text()),
            )
        };
        let mut files = Vec::new();
        for mount in pod.container["volumeMounts"].items() {
            let volume = spec["volumes"]
                .items()
                .iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let folder = disk.join(match volume.get("persistentVolumeClaim") {
                Some(claim) => named("PersistentVolumeClaim", &claim["claimName"])
                    .uid()
                    .to_owned(),
                None => format!("{}-{}", mount["name"].text(), &workload.uid()[..8]),
            });
            fs::create_dir_all(folder.join("lost+found")).unwrap();
            files.extend(
                volume
                    .get("configMap")
                    .map(|map| (folder.clone(), named("ConfigMap", &map["name"]))),
            );
            pod.mounts.push((mount["mountPath"].text().into(), folder));
        }
        for (folder, map) in files {
            for (name, text) in map["data"].as_object().unwrap() {
                fs::write(folder.join(name), pod.map(text.text())).unwrap();
            }
        }
        pod
    }

    fn map(&self, text: &str) -> String {
        let mut text = text
            .replace("127.0.0.1", &self.loopback.to_string())
            .replace("0.0.0.0", &self.address.to_string());
        if let Some((path, folder)) = self.mounts.iter().find(|(path, _)| text.contains(path)) {
            text = text.replace(path, folder.to_str().unwrap());
        }
        // Its client goes to its own loopback by default.
        text = text.replace("valkey-cli", &format!("valkey-cli -h {}", self.loopback));
        self.env.iter().fold(text, |text, (name, value)| {
            text.replace(&format!("$({name})"), value)
        })
    }

    /// A command in the container. PostgreSQL refuses to run as root.
    fn command(&self, words: &[Value]) -> Command {
        let mut command = match words[0].text() {
            "nats-server" => Command::new(nats_server()),
            program if is_root() => {
                let mut command = Command::new("unshare");
                command.args(["--user", "--map-user=nobody", program]);
                command
            }
            program => Command::new(program),
        };
        command
            .args(words[1..].iter().map(|word| self.map(word.text())))
            .env("PATH", path_with(&conda("")));
        command.env("TMPDIR", self.map("/tmp"));
        command.envs(self.env.iter().map(|(name, value)| (name, self.map(value))));
        command
    }

    /// What the `postgres` image's entrypoint is documented to do.
    const POSTGRES: &str = r#"set -e
        if [ ! -s "$PGDATA/PG_VERSION" ]; then
            echo "$POSTGRES_PASSWORD" >"$1/password"
            initdb --username="$POSTGRES_USER" --pwfile="$1/password" $POSTGRES_INITDB_ARGS
            echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
            echo "CREATE DATABASE \"$POSTGRES_DB\"" | postgres --single postgres
        fi
        exec postgres -k "$1" -c listen_addresses=0.0.0.0,127.0.0.1"#;

    /// Starts the container, and waits until its own probes pass.
    pub fn start(&self) -> Daemon {
        let mut words = [
            self.container["command"].items(),
            self.container["args"].items(),
        ]
        .concat();
        match self.container["image"].text().split(':').next().unwrap() {
            "postgres" => {
                words = ["sh", "-c", Self::POSTGRES, "sh", "/var/run/postgresql"]
                    .map(Value::from)
                    .into()
            }
            // These are the image's default, every address.
            "valkey/valkey" => words.extend(["--bind", "0.0.0.0", "127.0.0.1"].map(Value::from)),
            // The version that runs here is older than that flag.
            "chrislusf/seaweedfs" => words.retain(|word| word != "-s3.port.lance=0"),
            _ => {}
        }
        let mut server = Daemon::start(&mut self.command(&words));
        for probe in
            ["startupProbe", "readinessProbe", "livenessProbe"].map(|name| &self.container[name])
        {
            let url = format!(
                "http://{}:{}{}",
                self.address,
                probe["httpGet"]["port"],
                probe["httpGet"]["path"].text()
            );
            server.wait_until("a probe passes", || {
                match probe["exec"]["command"].as_array() {
                    Some(words) => {
                        run(&mut self
                            .command(&[&[json!("timeout"), json!("5")], &words[..]].concat()))
                        .code
                            == Some(0)
                    }
                    None => RUNTIME
                        .block_on(async { PLAIN_CLIENT.get(&url).send().await })
                        .is_ok_and(|answer| answer.status() == 200),
                }
            });
        }
        server
    }

    /// The TCP ports on which the server can be reached from outside the pod.
    pub fn open_ports(&self, server: &Daemon) -> Vec<u16> {
        let inner = [self.loopback, Ipv4Addr::LOCALHOST]
            .map(|own| format!("{:08X}", u32::from_ne_bytes(own.octets())));
        let sockets = ["tcp", "tcp6"]
            .into_iter()
            .flat_map(|table| server.sockets(table, 9));
        let listening = sockets.filter_map(|row| {
            let (address, port) = row[1].split_once(':')?;
            (row[3] == "0A" && !inner.contains(&address.into()))
                .then(|| u16::from_str_radix(port, 16).unwrap())
        });
        let mut ports: Vec<_> = listening.collect();
        ports.sort();
        ports
    }
}
