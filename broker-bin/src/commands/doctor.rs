//! `chandler doctor`: what `chandler serve` would meet, without serving or changing a record.

use std::{io::Write, sync::Arc};

use broker_core::{
    Broker, MemorySecrets,
    maintenance::repair,
    store::{Keys, MemoryStore, Vault, any_entry},
};
use broker_http::Tls;

use crate::{
    accounts,
    backends::{Backends, Platform},
    config::{Config, ConfigArgument, DaoType},
};

#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn line(&self, mark: &str, part: &str, text: &str) {
        writeln!(std::io::stdout(), "{mark:<5} {part:<14} {text}").ok();
    }

    fn check(&mut self, part: &str, result: anyhow::Result<String>) {
        match result {
            Ok(text) => self.line("ok", part, &text),
            Err(error) => {
                self.failures += 1;
                self.line("FAIL", part, &format!("{error:#}"));
            }
        }
    }
}

async fn rights(config: &Config, platform: &Platform) -> anyhow::Result<String> {
    let missing = platform.missing_rights(config.dao.kind == DaoType::Crd).await?;
    anyhow::ensure!(missing.is_empty(), "the broker may not {}; see deploy/broker-rbac.yaml", missing.join(", "));
    Ok("it has all that it needs".to_owned())
}

#[cfg(feature = "local")]
fn is_in_use(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(broker_core::Fault::find_cause::<client_local::StoreInUse>).is_some()
}

async fn store(backends: &Backends<'_>, report: &Report) -> anyhow::Result<String> {
    let store = match backends.store().await {
        #[cfg(feature = "local")]
        Err(error) if is_in_use(&error) => {
            return Ok("a running broker has it, so its records were not read".to_owned());
        }
        store => store?,
    };
    let keys = backends.keys().await?;
    // Opening an empty store would make its key.
    if any_entry(&*store).await?.is_none() {
        return Ok(keys.load().await.map(|_| "it answers, and is empty".to_owned())?);
    }
    let vault = Vault::open(store, keys).await?;
    let survey = repair::survey(&vault).await?;
    survey.unreadable.iter().for_each(|record| report.line("warn", "store", &record.to_string()));
    anyhow::ensure!(survey.unreadable.is_empty(), "some records cannot be used; see `chandler repair-store`");
    let needs: Vec<_> = survey.by_key.iter().map(|(key, count)| format!("key {key} opens {count}")).collect();
    Ok(format!("it answers, and all of its records can be read: {}", needs.join(", ")))
}

fn certificate(config: &Config) -> anyhow::Result<String> {
    Tls::new(super::serve::identity(config, "localhost")?, Vec::new())
        .map_err(|fault| config.mistake("broker.ssl_cert", fault))?;
    Ok(config
        .broker
        .ssl_cert
        .as_ref()
        .map_or("self-signed at each start".to_owned(), |file| file.display().to_string()))
}

/// With no records it must not see the real broker's runs, or it would sweep them as orphans.
async fn sources(mut config: Config, report: &mut Report) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    config.dao.directory = Some(scratch.path().to_owned());
    let vault =
        Vault::open(Arc::new(MemoryStore::default()), Keys::new(Arc::new(MemorySecrets::default()), "keys")).await?;
    let broker = Backends::new(&config).add_sources(Broker::builder(vault), None).await?.start().await?;
    for source in broker.sources() {
        let result = match (source.fault, source.services) {
            (Some(fault), _) => Err(anyhow::anyhow!("{}: {fault}", source.name)),
            (None, 0) => Err(anyhow::anyhow!("{} lists no service; check its white_list", source.name)),
            (None, count) => Ok(format!("{} lists {count}", source.name)),
        };
        report.check("source", result);
        source
            .skipped
            .iter()
            .for_each(|item| report.line("warn", "source", &format!("{} is skipped: {}", item.origin, item.reason)));
    }
    broker.shut_down().await;
    Ok(())
}

pub(crate) async fn run(argument: ConfigArgument) -> anyhow::Result<()> {
    let (config, mut report) = (argument.load()?, Report::default());
    report.check("configuration", Ok("it is valid".to_owned()));
    config.notices().iter().for_each(|notice| report.line("warn", "configuration", notice));
    report.check("certificate", certificate(&config));
    let backends = Backends::new(&config);
    match backends.platform("doctor").await {
        Ok(platform) => {
            report.check(
                "accounts",
                accounts::build(&config, platform.as_ref()).map(|_| "their credentials can be read".to_owned()),
            );
            if let Some(platform) = platform {
                report.check("rights", rights(&config, &platform).await);
            }
        }
        Err(error) => report.check("cluster", Err(error)),
    }
    let store = store(&backends, &report).await;
    report.check("store", store);
    if let Err(error) = sources(config, &mut report).await {
        report.check("sources", Err(error));
    }
    anyhow::ensure!(report.failures == 0, "{} of the checks failed", report.failures);
    Ok(())
}
