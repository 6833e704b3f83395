//! Runs the author's own `helm`. What the author typed follows `--` or `=`, so it is never read as a flag.

use std::{
    fs,
    io::ErrorKind,
    path::PathBuf,
    process::{Command, Stdio},
};

use broker_core::{During, Fault};
use serde_json::Value;
use tempfile::TempDir;

use super::{
    origin::Origin,
    rendering::{NAMESPACE, RELEASE},
};

/// One packaged chart, and room to render it.
pub(super) struct Helm {
    scratch: TempDir,
    package: PathBuf,
}

fn run(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => "drafting needs `helm`, which is not on the PATH; see https://helm.sh".to_owned(),
        _ => format!("running helm: {error}"),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.split_once("Error: ").map_or(&*said, |(_, cause)| cause);
    let words: Vec<_> = cause.split("Use --debug flag").next().unwrap_or(cause).split_whitespace().collect();
    Err(format!("helm says: {}", words.join(" ")))
}

impl Helm {
    pub(super) fn fetch(origin: &Origin) -> Result<Self, Fault> {
        let scratch = tempfile::tempdir().during("making a temporary folder")?;
        let mut helm = Command::new("helm");
        match origin {
            Origin::Local(path) => {
                let path = path.canonicalize().during(format_args!("reading {}", path.display()))?;
                if path.is_file() {
                    return Ok(Self { scratch, package: path });
                }
                helm.args(["package", "--destination"]).arg(scratch.path()).arg("--").arg(path)
            }
            Origin::Remote { repository, name, version, plain_http } => {
                helm.args(["pull", "--destination"]).arg(scratch.path());
                helm.args(version.iter().map(|version| format!("--version={version}")));
                helm.args(plain_http.then_some("--plain-http"));
                match repository.starts_with("oci:") {
                    true => helm.arg("--").arg(format!("{repository}/{name}")),
                    // Helm prefers a folder of that name, if it finds one.
                    false => helm.arg(format!("--repo={repository}")).args(["--", name]).current_dir(scratch.path()),
                }
            }
        };
        run(&mut helm).map_err(Fault::permanent)?;
        let written = fs::read_dir(scratch.path()).during("reading what helm wrote")?.flatten().next();
        let package = written.ok_or_else(|| Fault::permanent("helm wrote no package"))?.path();
        Ok(Self { scratch, package })
    }

    pub(super) fn package(&self) -> Result<Vec<u8>, Fault> {
        let step = "reading the chart";
        format_yaml::read_at_most(fs::File::open(&self.package).during(step)?, "a packaged chart", 1 << 20)
            .map_err(|error| Fault::permanent(format!("{step}: {}", error.cause)))
    }

    /// What an install with these values would make. No cluster is asked.
    pub(super) fn template(&self, values: &Value) -> Result<String, String> {
        let file = self.scratch.path().join("values.json");
        fs::write(&file, values.to_string()).map_err(|error| format!("writing {}: {error}", file.display()))?;
        let mut helm = Command::new("helm");
        helm.args(["template", "--skip-tests", "--include-crds", "--namespace", NAMESPACE, "--values=values.json"]);
        run(helm.args(["--", RELEASE]).arg(&self.package).current_dir(self.scratch.path()))
    }
}
