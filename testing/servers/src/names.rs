//! Names and ports that no other test has.

/// `prefix` with a random ending.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:010x}", rand::random::<u64>() >> 24)
}

/// Below the ports that the kernel hands out, so that no connection takes it before a server does.
pub fn free_port() -> u16 {
    let is_free = |port: &u16| std::net::TcpListener::bind(("0.0.0.0", *port)).is_ok();
    std::iter::repeat_with(|| rand::random_range(11000..23000)).find(is_free).unwrap()
}
