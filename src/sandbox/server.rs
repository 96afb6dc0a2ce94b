//! The HTTP server: it logs each call, injects faults, and hands the call to the world.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use serde_json::json;
use tokio::net::TcpListener;

use super::faults::{Effect, Held};
use super::request::Request;
use super::wire::Reply;
use super::world::{Call, World};

type Shared = Arc<Mutex<World>>;

pub async fn serve(listener: TcpListener, world: World) {
    let router = axum::Router::new().fallback(handle).layer(DefaultBodyLimit::max(16 << 20));
    // Without TCP_NODELAY a reply can wait 40 ms for an acknowledgement. Failing to set it only costs that time.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    // `axum::serve` retries failed accepts and never returns.
    let _ = axum::serve(listener, router.with_state(Arc::new(Mutex::new(world)))).await;
}

fn lock(world: &Shared) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn handle(State(world): State<Shared>, head: Parts, body: Bytes) -> Response {
    if let Some(command) = head.uri.path().strip_prefix("/_sandbox/") {
        return respond(match lock(&world).control(command, &body) {
            Ok(answer) => Reply::new(200, "application/json", answer.to_string()),
            Err(error) => Reply::new(400, "application/json", json!({"error": error}).to_string()),
        });
    }
    match Request::read(&head, &body) {
        Ok(request) => call(&world, &request).await.map_or_else(drop_connection, respond),
        Err(reason) => respond(Reply::new(400, "text/plain", reason + "\n")),
    }
}

/// The reply, or `None` if it is lost.
async fn call(world: &Shared, request: &Request) -> Option<Reply> {
    let id = uuid::Uuid::new_v4().to_string();
    let latency = lock(world).timing.latency;
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    let effect = lock(world).log(request, &id);
    if effect == Some(Effect::HoldBefore) {
        hold(world, request, &id).await?;
    }
    let reply = lock(world).apply(request, &id, effect);
    match effect {
        Some(Effect::HoldAfter) => hold(world, request, &id).await?,
        Some(Effect::LostReply) => return None,
        _ => {}
    }
    Some(reply.header("x-amzn-requestid", &id).header("x-amz-request-id", &id))
}

async fn hold(world: &Shared, request: &Request, id: &str) -> Option<()> {
    lock(world).faults.held.insert(id.into(), Held { action: request.action.clone(), released: false });
    while !lock(world).faults.held.get(id)?.released {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    lock(world).faults.held.remove(id).map(drop)
}

impl World {
    fn log(&mut self, request: &Request, id: &str) -> Option<Effect> {
        let fault = self.faults.strike(request);
        let mut params = request.params.clone();
        let template_bytes = params.0.remove("TemplateBody").map(|body| body.len());
        self.calls.push(Call {
            service: request.service,
            action: request.action.clone(),
            write: request.is_write(),
            time: chrono::Utc::now(),
            request_id: id.into(),
            params,
            template_bytes,
            work_seconds: None,
            access_key: request.access_key.clone(),
            error: None,
            fault,
        });
        fault
    }

    fn apply(&mut self, request: &Request, id: &str, effect: Option<Effect>) -> Reply {
        self.enter(&request.scope);
        if effect == Some(Effect::Stale)
            && let Some(reply) = self.faults.stale_reply(request)
        {
            return reply;
        }
        if effect == Some(Effect::Lag) {
            self.start_lag(request, self.timing.lag);
        }
        let injected = effect.and_then(|effect| effect.error(request));
        let applied = injected.is_none();
        let reply = injected.map_or_else(|| self.answer_with_lag(request, id), Err).unwrap_or_else(|error| {
            if let Some(call) = self.calls.iter_mut().rfind(|call| call.request_id == id) {
                call.error = Some(error.code);
            }
            Reply::failure(request.service, id, &error)
        });
        if applied {
            self.faults.remember(request, &reply);
        }
        reply
    }
}

fn respond(reply: Reply) -> Response {
    let builder = Response::builder().status(reply.status);
    let builder = reply.headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    builder.body(Body::from(reply.body)).unwrap_or_else(|_| StatusCode::BAD_REQUEST.into_response())
}

/// A body that fails at once makes the server close the connection with nothing sent.
fn drop_connection() -> Response {
    let failure = Err::<Bytes, _>(std::io::Error::other("lost reply"));
    Response::new(Body::from_stream(futures_util::stream::iter([failure])))
}
