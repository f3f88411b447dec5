//! Answers AdmissionReview, health checks and requests for plans over `wasi:http`, by way of `bayplan:gateway/json`.

#![cfg(target_arch = "wasm32")]

use std::io::{Read, Write};

use wasip2::cli::environment::get_environment;
use wasip2::clocks::wall_clock;
use wasip2::exports::http::incoming_handler::Guest;
use wasip2::http::types::{Fields, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam};

use self::bindings::bayplan::gateway::json;

#[allow(missing_docs, unreachable_pub, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "../front/wit",
        inline: "package bayplan:webhook; world webhook { import bayplan:gateway/json@1.0.0; }",
        generate_all,
    });
}

/// A review holds at most two objects, and the API server takes none above 3 MiB.
const MAX_BODY_BYTES: u64 = 8 << 20;

/// A status code, and why.
type Refusal = (u16, String);

struct Webhook;

impl Guest for Webhook {
    fn handle(request: IncomingRequest, reply: ResponseOutparam) {
        // If sending fails, the client has gone and there is nobody to tell.
        let _ = match answer(&request) {
            Ok(review) => send(reply, 200, "application/json", &review),
            Err((status, reason)) => send(reply, status, "text/plain; charset=utf-8", &format!("{reason}\n")),
        };
    }
}

fn answer(request: &IncomingRequest) -> Result<String, Refusal> {
    let environment = get_environment();
    let variable = |name| {
        environment.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    };
    let time = wall_clock::now();
    let call = json::Call {
        now: (time.seconds * 1000 + u64::from(time.nanoseconds) / 1_000_000).cast_signed(),
        settings: variable("BAYPLAN_SETTINGS").unwrap_or("{}").to_owned(),
    };
    let objects = variable("BAYPLAN_OBJECTS").unwrap_or("[]");
    // An error starts with the name of the argument at fault, and only the body is the client's.
    let blame = |body: &'static str| move |error: String| (if error.starts_with(body) { 400 } else { 500 }, error);
    let path = request.path_with_query().unwrap_or_default();
    match (request.method(), path.split('?').next().unwrap_or_default()) {
        (Method::Get, "/healthz") => Ok("{}".to_owned()),
        // A fault in the variables would fail every review.
        (Method::Get, "/readyz") => json::plan(&call, objects).map(|_| "{}".to_owned()).map_err(|error| (503, error)),
        (Method::Post, "/plan") => json::plan(&call, &body_of(request)?).map_err(blame("objects:")),
        (Method::Post, _) => json::admit(&call, &body_of(request)?, objects).map_err(blame("review:")),
        _ => Err((405, "POST an AdmissionReview, POST objects to /plan, or GET /healthz or /readyz".to_owned())),
    }
}

fn body_of(request: &IncomingRequest) -> Result<String, Refusal> {
    let unreadable = |cause: String| (400, format!("cannot read the body: {cause}"));
    let body = request.consume().map_err(|()| unreadable("it is gone".to_owned()))?;
    let stream = body.stream().map_err(|()| unreadable("it is gone".to_owned()))?;
    let mut bytes = Vec::new();
    stream.take(MAX_BODY_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(error.to_string()))?;
    if bytes.len() as u64 > MAX_BODY_BYTES {
        return Err((413, format!("the body is above {} MiB", MAX_BODY_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|error| unreadable(error.to_string()))
}

fn send(reply: ResponseOutparam, status: u16, content_type: &str, text: &str) -> Option<()> {
    let response = OutgoingResponse::new(Fields::from_list(&[("content-type".to_owned(), content_type.into())]).ok()?);
    response.set_status_code(status).ok()?;
    let body = response.body().ok()?;
    ResponseOutparam::set(reply, Ok(response));
    let mut stream = body.write().ok()?;
    stream.write_all(text.as_bytes()).and_then(|()| Write::flush(&mut stream)).ok()?;
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

wasip2::http::proxy::export!(Webhook);
