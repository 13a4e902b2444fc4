//! Logs on standard error, as text or as one JSON object to a line.

use std::{fmt, sync::OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::{Event, Subscriber, field::Field, level_filters::LevelFilter};
use tracing_subscriber::{
    filter::Targets,
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::Writer,
        time::{FormatTime, SystemTime},
    },
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Libraries log only errors, since their finer levels can print URLs and bodies.
pub fn start(level: LevelFilter, format: LogFormat) {
    let targets = Targets::new().with_target("quorate", level).with_default(LevelFilter::ERROR);
    let (logs, lines) = (tracing_subscriber::registry().with(targets), tracing_subscriber::fmt::layer());
    match FORMAT.get_or_init(|| format) {
        LogFormat::Text => logs.with(lines.with_writer(std::io::stderr).with_target(false)).init(),
        LogFormat::Json => logs.with(lines.with_writer(std::io::stderr).event_format(JsonLine)).init(),
    }
}

/// The error that ends the process, in the form that the reader of standard error expects.
pub fn last_error(text: &str) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::error!("{text}"),
        _ => eprintln!("error: {text}"),
    }
}

struct JsonLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLine {
    fn format_event(&self, _: &FmtContext<S, N>, mut writer: Writer, event: &Event) -> fmt::Result {
        let (mut line, mut time) = (Fields::default(), String::new());
        SystemTime.format_time(&mut Writer::new(&mut time))?;
        event.record(&mut line);
        line.put("time", time);
        line.put("level", event.metadata().level().as_str().to_lowercase());
        writeln!(writer, "{}", Value::Object(line.0))
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn put(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }
}

impl tracing::field::Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.put(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.put(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.put(field.name(), value);
    }
}
