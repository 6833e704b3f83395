//! A real PostgreSQL server of a test's own.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
};

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    names::{free_port, unique},
    pki::Authority,
    process::Process,
    ran::run,
};

/// The user and group that run it in place of root, which it refuses.
const NOBODY: u32 = 65534;

/// A server with the database `chandler`, whose owner `chandler` is no superuser and needs a password.
pub struct Postgres {
    /// Its port on 127.0.0.1.
    pub port: u16,
    process: Option<Process>,
    settings: Vec<String>,
    folder: TempDir,
    /// Apart from the server's folder, which is not the test's own.
    client_folder: TempDir,
}

/// Debian keeps the programs off the path, in a folder for each version.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    versions
        .map(|version| version.path().join("bin").join(name))
        .filter(|path| path.exists())
        .max()
        .unwrap_or(name.into())
}

fn other_user() -> Option<u32> {
    geteuid().is_root().then_some(NOBODY)
}

impl Postgres {
    /// One that offers no TLS.
    pub async fn start() -> Self {
        Self::start_with(None).await
    }

    /// One that offers TLS, with a certificate from `authority`.
    pub async fn start_with_tls(authority: &Authority) -> Self {
        Self::start_with(Some(authority.issue("postgres"))).await
    }

    async fn start_with(identity: Option<String>) -> Self {
        let (folder, client_folder, port) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), free_port());
        chown(&folder, other_user(), other_user()).unwrap();
        let mut settings = vec![
            format!("--port={port}"),
            "--listen_addresses=127.0.0.1".to_owned(),
            format!("--unix_socket_directories={}", folder.path().display()),
            "--shared_buffers=16MB".to_owned(),
        ];
        if let Some(pem) = identity {
            let file = folder.path().join("identity.pem");
            fs::write(&file, pem).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
            chown(&file, other_user(), other_user()).unwrap();
            settings.extend(["cert", "key"].map(|part| format!("--ssl_{part}_file={}", file.display())));
            settings.push("--ssl=on".to_owned());
        }
        let mut server = Self { port, process: None, settings, folder, client_folder };
        let options = "-D data -U admin -E UTF8 --locale=C --no-sync --auth-local=trust --auth-host=scram-sha-256";
        run(server.command("initdb").args(options.split(' '))).ok();
        server.revive().await;
        server.query_in("postgres", "CREATE ROLE chandler LOGIN");
        server.query_in("postgres", "CREATE DATABASE chandler OWNER chandler");
        server.change_password();
        server
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.folder);
        if let Some(id) = other_user() {
            command.uid(id).gid(id);
        }
        command
    }

    /// Ends it with no checkpoint, as a crash does. SIGKILL would leave its children and its shared memory behind.
    pub fn kill(&mut self) {
        self.process.take().inspect(|process| process.stop(Signal::QUIT));
    }

    /// Starts it again after [`kill`](Self::kill), with its data.
    pub async fn revive(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data"]).args(&self.settings);
        let process = self.process.insert(Process::spawn(command, self.client_folder.path().join(unique("log"))));
        process.wait_for_log("ready to accept connections").await;
    }

    fn query_in(&self, database: &str, statement: &str) -> String {
        let mut command = self.command("psql");
        command.arg("-h").arg(self.folder.path()).args(["-p", &self.port.to_string(), "-U", "admin", "-d", database]);
        run(command.args(["-XAtc", statement])).ok().trim_end().to_owned()
    }

    /// Runs a statement as the superuser, and returns a line for each row.
    pub fn query(&self, statement: &str) -> String {
        self.query_in("chandler", statement)
    }

    /// Gives `chandler` a new password, and writes it to the [file](Self::password_file).
    pub fn change_password(&self) {
        let password = unique("password");
        self.query(&format!("ALTER ROLE chandler PASSWORD '{password}'"));
        fs::write(self.password_file(), password + "\n").unwrap();
    }

    /// The file that holds the password of `chandler`.
    pub fn password_file(&self) -> PathBuf {
        self.client_folder.path().join("password")
    }

    /// Its URL, without the password.
    pub fn url(&self) -> String {
        format!("postgres://chandler@127.0.0.1:{}/chandler", self.port)
    }

    /// The part of a broker's configuration that names it.
    pub fn dao(&self) -> Value {
        json!({"dao": {"type": "postgres", "postgres_url": self.url(), "postgres_password_file": self.password_file()}})
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}
