//! A folder of Katalog files, and the commands that need no cluster.

use std::{collections::BTreeMap, fs, time::SystemTime};

use super::*;

/// Builds a plugin as the Python example's Katalog says.
pub fn python_plugin(source: &str) -> Vec<u8> {
    let folder = Folder::new("python");
    fs::copy(project(source), folder.path("app.py")).unwrap();
    let mut command = python("componentize-py");
    command
        .current_dir(folder.path(""))
        .arg("-d")
        .arg(project("wit"));
    run(command.args("-w reconciler componentize app -o app.wasm".split(' '))).ok();
    fs::read(folder.path("app.wasm")).unwrap()
}

/// No two builds are alike, and the host would compile each.
static PYTHON_EXAMPLE: LazyLock<Vec<u8>> =
    LazyLock::new(|| python_plugin("examples/python/app.py"));

pub struct Folder {
    folder: tempfile::TempDir,
    /// Stands for `NAME` in files: the Katalog's name, the namespace, and with `.test` the API group.
    pub name: String,
}

/// Moves a block of text to this indentation.
pub fn indent(text: &str, width: usize) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    let least = lines()
        .map(|line| line.len() - line.trim_start().len())
        .min()
        .unwrap_or(0);
    lines()
        .map(|line| format!("{:width$}{}\n", "", &line[least..]))
        .collect()
}

impl Folder {
    pub fn new(name: &str) -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            name: name.into(),
        }
    }

    /// A folder whose Katalog has one entry, `thing`, with this body.
    pub fn with(entry: &str) -> Self {
        let folder = Self::new("demo");
        folder.thing(entry);
        folder
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Replaces a file in one step.
    pub fn write_bytes(&self, file: &str, bytes: &[u8]) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), bytes).unwrap();
        fs::rename(self.path("draft"), self.path(file)).unwrap();
        self
    }

    pub fn write(&self, file: &str, text: &str) -> &Self {
        self.write_bytes(
            file,
            indent(text, 0).replace("$NAME", &self.name).as_bytes(),
        )
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert_has(&text, old);
        self.write_bytes(file, text.replace(old, new).as_bytes())
    }

    /// The name of each file in a folder, and when it was written.
    pub fn files(&self, folder: &str) -> BTreeMap<String, SystemTime> {
        let about = |file: fs::DirEntry| {
            (
                file.file_name().into_string().unwrap(),
                file.metadata().unwrap().modified().unwrap(),
            )
        };
        fs::read_dir(self.path(folder))
            .unwrap()
            .flatten()
            .map(about)
            .collect()
    }

    /// Copies an example here, with its plugin built.
    pub fn example(&self, name: &str) -> &Self {
        let source = project("examples").join(name);
        for file in fs::read_dir(&source)
            .unwrap()
            .flatten()
            .map(|file| file.file_name())
        {
            if Path::new(&file)
                .extension()
                .is_some_and(|end| end == "yaml" || end == "py")
            {
                fs::copy(source.join(&file), self.path("").join(&file)).unwrap();
            }
        }
        let katalog = fs::read_to_string(self.path("katalog.yaml")).unwrap_or_default();
        match katalog
            .split_whitespace()
            .find(|word| word.starts_with("./") && word.ends_with(".wasm"))
        {
            Some(file) if name == "python" => self.write_bytes(file, &PYTHON_EXAMPLE),
            Some(file) => self.write_bytes(file, &plugin(&format!("examples/{name}/plugin"))),
            None => self,
        }
    }

    /// The text of a Katalog with these entries. An entry `cart` reconciles the kind `Cart`.
    pub fn katalog_text(&self, entries: &[(&str, &str)]) -> String {
        let entry = |(name, body): &(&str, &str)| {
            let kind = name[..1].to_uppercase() + &name[1..];
            format!(
                "    {name}:\n      apiTypes: {{group: $NAME.test, version: v1, kind: {kind}}}\n{}",
                indent(body, 6)
            )
        };
        format!(
            "apiVersion: orkestra.orkspace.io/v1\nkind: Katalog\nmetadata: {{name: $NAME}}\nspec:\n  crds:\n{}",
            entries.iter().map(entry).collect::<String>()
        )
    }

    pub fn katalog(&self, entries: &[(&str, &str)]) -> &Self {
        self.write("katalog.yaml", &self.katalog_text(entries))
    }

    pub fn thing(&self, entry: &str) -> &Self {
        self.katalog(&[("thing", entry)])
    }

    /// Adds top-level keys to the Katalog.
    pub fn append(&self, text: &str) -> &Self {
        self.write(
            "katalog.yaml",
            &(fs::read_to_string(self.path("katalog.yaml")).unwrap() + &indent(text, 0)),
        )
    }

    pub fn motif(&self, name: &str, body: &str) -> &Self {
        self.write(
            &format!("{name}.yaml"),
            &format!(
                "apiVersion: orkestra.orkspace.io/v1\nkind: Motif\nmetadata: {{name: {name}}}\n{}",
                indent(body, 0)
            ),
        )
    }

    pub fn konsort(&self, arguments: &str) -> Ran {
        run(konsort()
            .current_dir(self.path(""))
            .env("DOCKER_CONFIG", self.path("docker"))
            .args(arguments.split_whitespace()))
    }

    pub fn resource(&self, kind: &str, name: &str, spec: Value) -> Value {
        json!({
            "apiVersion": format!("{}.test/v1", self.name),
            "kind": kind,
            "metadata": {"name": name, "namespace": self.name},
            "spec": spec,
        })
    }

    /// Renders a `Thing` named `a`, with the objects of `observed.json` if that exists.
    pub fn try_render(&self, spec: Value) -> Ran {
        self.write_bytes(
            "cr.json",
            self.resource("Thing", "a", spec).to_string().as_bytes(),
        );
        self.konsort(if self.path("observed.json").exists() {
            "render --cr cr.json -o json --observed observed.json"
        } else {
            "render --cr cr.json -o json"
        })
    }

    #[track_caller]
    pub fn render(&self, spec: Value) -> Rendered {
        Rendered(serde_json::from_str(&self.try_render(spec).ok()).unwrap())
    }

    pub fn observe(&self, objects: Value) -> &Self {
        self.write_bytes(
            "observed.json",
            json!({"kind": "List", "items": objects})
                .to_string()
                .as_bytes(),
        )
    }
}

/// The output of `konsort render -o json` for one CR.
#[derive(Debug, PartialEq)]
pub struct Rendered(pub Value);

impl Rendered {
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.0["objects"]
            .items()
            .iter()
            .find(|object| object["kind"] == kind && object.name() == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} among {:?}", self.names()))
    }

    /// Each object as `Kind/name`, in order.
    pub fn names(&self) -> Vec<String> {
        self.0["objects"]
            .items()
            .iter()
            .map(|object| format!("{}/{}", object["kind"].text(), object.name()))
            .collect()
    }

    pub fn status(&self) -> &Value {
        &self.0["status"]
    }
}
