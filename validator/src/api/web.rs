//! The web page, served from the binary. It may load nothing from anywhere else.

use axum::{
    Router,
    extract::Request,
    http::header::{ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 11] = [
    ("/ui/", "text/html; charset=utf-8", include_str!("../../web/index.html")),
    ("/ui/icon.svg", "image/svg+xml", include_str!("../../web/icon.svg")),
    ("/ui/style.css", "text/css; charset=utf-8", include_str!("../../web/style.css")),
    ("/ui/app.js", SCRIPT, include_str!("../../web/app.js")),
    ("/ui/interfold.js", SCRIPT, include_str!("../../web/interfold.js")),
    ("/ui/miner.js", SCRIPT, include_str!("../../web/miner.js")),
    ("/ui/overview.js", SCRIPT, include_str!("../../web/overview.js")),
    ("/ui/parts.js", SCRIPT, include_str!("../../web/parts.js")),
    ("/ui/projects.js", SCRIPT, include_str!("../../web/projects.js")),
    ("/ui/rounds.js", SCRIPT, include_str!("../../web/rounds.js")),
    ("/ui/search.js", SCRIPT, include_str!("../../web/search.js")),
];

pub fn with_page(api: Router) -> Router {
    let serve = |router: Router, (path, kind, text): (_, _, &'static str)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text)))
    };
    FILES
        .into_iter()
        .fold(api, serve)
        .route("/ui", get(async || Redirect::to("ui/")))
        .layer(middleware::from_fn(lead_browsers))
}

/// `/` is Necter's descriptor, but a person who opens it wants the page.
async fn lead_browsers(request: Request, next: Next) -> Response {
    if request.uri().path() != "/" {
        return next.run(request).await;
    }
    let is_browser = request.headers().get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let mut response = if is_browser { Redirect::to("ui/").into_response() } else { next.run(request).await };
    response.headers_mut().append(VARY, ACCEPT.into());
    response
}
