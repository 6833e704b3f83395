//! Values made from files that may be replaced while the broker runs.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use broker_core::{During, Fault, lock};

const RECHECK_AFTER: Duration = Duration::from_secs(1);

type Build<T> = Box<dyn Fn(&[Vec<u8>]) -> Result<T, Fault> + Send + Sync>;

/// Rereads its files when asked for its value, at most once a second.
pub(crate) struct Reloading<T> {
    paths: Vec<PathBuf>,
    build: Build<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    checked: Instant,
    contents: Result<Vec<Vec<u8>>, Fault>,
    current: Result<Arc<T>, Fault>,
    last_good: Arc<T>,
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, Fault> {
    paths.iter().map(|path| std::fs::read(path).during(format_args!("reading {}", path.display()))).collect()
}

impl<T> Reloading<T> {
    pub(crate) fn new(
        paths: Vec<PathBuf>,
        build: impl Fn(&[Vec<u8>]) -> Result<T, Fault> + Send + Sync + 'static,
    ) -> Result<Self, Fault> {
        let contents = read(&paths)?;
        let value = Arc::new(build(&contents)?);
        let state =
            State { checked: Instant::now(), contents: Ok(contents), current: Ok(value.clone()), last_good: value };
        Ok(Self { paths, build: Box::new(build), state: Mutex::new(state) })
    }

    fn fresh(&self) -> std::sync::MutexGuard<'_, State<T>> {
        let mut state = lock(&self.state);
        if state.checked.elapsed() >= RECHECK_AFTER {
            state.checked = Instant::now();
            let contents = read(&self.paths);
            if contents != state.contents {
                state.current = contents.clone().and_then(|contents| (self.build)(&contents)).map(Arc::new);
                state.contents = contents;
                match state.current.clone() {
                    Ok(value) => state.last_good = value,
                    Err(fault) => {
                        tracing::warn!(%fault, "a changed credential file cannot be used")
                    }
                }
            }
        }
        state
    }

    /// The value of the files as they are, so that removing a credential revokes it.
    pub(crate) fn current(&self) -> Option<Arc<T>> {
        self.fresh().current.clone().ok()
    }

    /// The latest value that could be made, which bridges a half-finished replacement.
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the server's certificate needs it"))]
    pub(crate) fn last_good(&self) -> Arc<T> {
        self.fresh().last_good.clone()
    }
}
