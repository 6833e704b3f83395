//! `serve --bundles` with no configuration: loopback only, with its own password and certificate.

use std::{
    fs::{self, DirBuilder},
    io::Write,
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use broker_core::{Account, Broker, Caller, ids};
use broker_http::Identity;
use serde_json::Value;

use crate::config::{AccountEntry, AccountType, Config};

const USERNAME: &str = "admin";

/// The folder of a trial's credentials.
pub(crate) struct Trial(PathBuf);

/// Replaces a file in one step. Only this user can read it.
fn write(path: &Path, content: &str) -> anyhow::Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content.as_bytes())?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().with_context(|| format!("writing {}", path.display()))
}

impl Trial {
    /// Makes the credentials on first use, and points `config` at them.
    pub(crate) fn prepare(config: &mut Config) -> anyhow::Result<Self> {
        let folder = folder(config)?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("making {}", folder.display()))?;
        if !folder.join("password").exists() {
            let (certificate, key) = Identity::self_signed(["localhost", "127.0.0.1", "::1"].map(String::from).into())?;
            for (name, content) in
                [("tls.crt", &*certificate), ("tls.key", &key), ("username", USERNAME), ("password", &ids::random())]
            {
                write(&folder.join(name), content)?;
            }
        }
        (config.broker.ssl_cert, config.broker.ssl_cert_key) =
            (Some(folder.join("tls.crt")), Some(folder.join("tls.key")));
        config.broker.auth =
            vec![AccountEntry { kind: AccountType::Basic, directory: Some(folder.clone()), ..Default::default() }];
        Ok(Self(folder))
    }

    /// Prints commands that work as they are. The password stays in its file.
    pub(crate) fn greet(&self, broker: &Broker, address: SocketAddr) -> anyhow::Result<()> {
        write(&self.0.join("url"), &format!("https://{address}"))?;
        let catalog: Value = serde_json::from_slice(&broker.catalog(&Caller::new(Arc::new(Account::default())))?.body)?;
        let service = &catalog["services"][0];
        let (Some(name), Some(plan)) = (service["name"].as_str(), service["plans"][0]["name"].as_str()) else {
            anyhow::bail!("found no bundle to serve; a bundle is a folder with apb.yml and an executable `run`");
        };
        let (name, plan, password) = (quoted(name), quoted(plan), self.0.join("password"));
        let greeting = format!(
            "Chandler's console is at https://{address}/console. The user is {USERNAME}, and the password is in
{}. Or try this in another terminal:

  export CHANDLER_BROKER=local
  chandler marketplace
  chandler provision demo {name} --plan {plan}
  chandler bind demo -o env
  chandler deprovision demo --unbind
",
            password.display(),
        );
        Ok(writeln!(std::io::stdout(), "{greeting}")?)
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn folder(config: &Config) -> anyhow::Result<PathBuf> {
    Ok(config.data_folder()?.join("access"))
}

/// Makes `place` name the trial that last ran for this user.
pub(crate) fn point_at_it(place: &mut ordering::Place) -> anyhow::Result<()> {
    let folder = folder(&Config::of_trial())?;
    let url = fs::read_to_string(folder.join("url"))
        .context("no local broker has run; start one with `chandler serve --bundles FOLDER`")?;
    (place.broker, place.username) = (Some(url), Some(USERNAME.to_owned()));
    (place.password_file, place.ca_file) = (Some(folder.join("password")), Some(folder.join("tls.crt")));
    Ok(())
}
