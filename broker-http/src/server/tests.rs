//! Slow clients, on paused time.

use axum::routing::{get, put};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::*;
use crate::extract::Body;

/// A client that has sent `text`, and the server's side of its connection.
async fn client(slots: &Slots, text: &str) -> (DuplexStream, tokio::task::JoinHandle<std::io::Result<()>>) {
    let router = Router::new()
        .route("/large", get(async || "x".repeat(1 << 20)))
        .route("/slow", get(async || tokio::time::sleep(Duration::from_secs(1000)).await))
        .route("/body", put(async |_: Body<serde_json::Value>| ()));
    let connection = Connection { slot: slots.acquire().await.unwrap(), router, stop: CancellationToken::new() };
    let (mut client, server) = tokio::io::duplex(1 << 10);
    let served = tokio::spawn(connection.speak_http(server, None));
    client.write_all(text.as_bytes()).await.ok();
    (client, served)
}

async fn status(client: &mut DuplexStream) -> String {
    let mut line = [0; 12];
    client.read_exact(&mut line).await.unwrap();
    String::from_utf8_lossy(&line[9..]).into_owned()
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_sending_or_reading_is_dropped() {
    for (text, limit) in [("GET /large HTTP/1.1\r\n", HEADER_TIMEOUT), ("GET /large HTTP/1.1\r\n\r\n", WRITE_TIMEOUT)] {
        let (_client, served) = client(&Slots::new(1), text).await;
        assert!(tokio::time::timeout(limit * 2, served).await.unwrap().unwrap().is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_body_and_a_large_head_are_refused_and_a_slow_answer_is_not() {
    for (text, expected) in [
        ("PUT /body HTTP/1.1\r\ncontent-length: 2\r\n\r\n{".to_owned(), "408"),
        (format!("GET /large HTTP/1.1\r\na: {}\r\n\r\n", "x".repeat(MAX_HEAD_BYTES + 2048)), "431"),
        ("GET /slow HTTP/1.1\r\n\r\n".to_owned(), "200"),
    ] {
        assert_eq!(status(&mut client(&Slots::new(1), &text).await.0).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_connection_keeps_its_slot() {
    let slots = Slots::new(1);
    let (mut busy, _served) = client(&slots, "GET /slow HTTP/1.1\r\n\r\n").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(slots.acquire().await.is_none());
    assert_eq!(status(&mut busy).await, "200");
}
