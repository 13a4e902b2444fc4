//! Builds the OpenAPI 3.1 document from what each handler takes and returns.

use axum::{Extension, extract::State, http::StatusCode};
use quorate_proto::schema::Hex;
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{ApiError, Json, Path, Query, reply::ErrorBody};

pub struct Route {
    pub path: &'static str,
    pub summary: &'static str,
    pub describe: fn(&mut Operation),
    pub refusals: Vec<(StatusCode, &'static str)>,
}

pub struct Operation<'a> {
    path: &'static str,
    /// A field that may be left out of a query is often present in a reply, so each side has its own generator.
    inputs: &'a mut SchemaGenerator,
    outputs: &'a mut SchemaGenerator,
    parameters: Vec<Value>,
    responses: Map<String, Value>,
}

/// A handler's argument or result.
pub trait Describe {
    fn describe(_: &mut Operation) {}
}

/// A handler whose arguments and result can all be described.
pub trait Described<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! described {
    ($($argument:ident)*) => {
        impl<F, R, $($argument: Describe),*> Described<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                <R::Output as Describe>::describe(operation);
            }
        }
    };
}

described!();
described!(A);
described!(A B);
described!(A B C);
described!(A B C D);
described!(A B C D E);

impl<S> Describe for State<S> {}
impl<T> Describe for Extension<T> {}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(operation: &mut Operation) {
        let all = T::json_schema(operation.inputs).to_value();
        let names = operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        for (index, name) in names.enumerate() {
            operation.parameter("path", name, all["prefixItems"].get(index).unwrap_or(&all["properties"][name]), true);
        }
        operation.refusal(StatusCode::NOT_FOUND, "No such object is known here");
    }
}

impl<T: JsonSchema> Describe for Query<T> {
    fn describe(operation: &mut Operation) {
        let all = T::json_schema(operation.inputs).to_value();
        for (name, schema) in all["properties"].as_object().into_iter().flatten() {
            let is_required = all["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            operation.parameter("query", name, schema, is_required);
        }
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.json::<T>();
    }
}

/// With a header such as `Cache-Control`.
impl<T: Describe> Describe for ([(&'static str, &'static str); 1], T) {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: Describe> Describe for Result<T, ApiError> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
        operation.refusal(StatusCode::SERVICE_UNAVAILABLE, "It cannot be served just now");
    }
}

impl Operation<'_> {
    pub fn json<T: JsonSchema>(&mut self) {
        let schema = self.outputs.subschema_for::<T>();
        self.content("application/json", json!({"schema": schema}));
    }

    pub fn content(&mut self, media_type: &str, media: Value) {
        self.responses.insert("200".into(), json!({"description": "OK", "content": {media_type: media}}));
    }

    fn refusal(&mut self, status: StatusCode, meaning: &str) {
        let content = json!({"application/json": {"schema": self.outputs.subschema_for::<ErrorBody>()}});
        self.responses.insert(status.as_str().into(), json!({"description": meaning, "content": content}));
    }

    fn parameter(&mut self, place: &str, name: &str, schema: &Value, is_required: bool) {
        // The path's value wins over a filter of the same name.
        if self.parameters.iter().any(|earlier| earlier["name"] == name) {
            return;
        }
        // A parameter is absent, never null.
        let mut schema = schema["anyOf"].get(0).unwrap_or(schema).clone();
        if let Some(first) = schema["type"].get(0).cloned() {
            schema["type"] = first;
        }
        self.parameters.push(json!({"name": name, "in": place, "required": is_required, "schema": schema}));
        self.refusal(StatusCode::BAD_REQUEST, "A parameter is not usable");
    }
}

pub fn document(title: &str, routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|all| all.definitions_path = "/components/schemas".into());
    let (mut inputs, mut outputs) =
        (settings.clone().for_deserialize().into_generator(), settings.for_serialize().into_generator());
    let mut paths = Map::new();
    for Route { path, summary, describe, refusals } in routes {
        let (inputs, outputs, parameters, responses) = (&mut inputs, &mut outputs, Vec::new(), Map::new());
        let mut operation = Operation { path, inputs, outputs, parameters, responses };
        describe(&mut operation);
        refusals.iter().for_each(|(status, meaning)| operation.refusal(*status, meaning));
        let Operation { parameters, responses, .. } = operation;
        let get =
            json!({"operationId": name(path), "summary": summary, "parameters": parameters, "responses": responses});
        paths.insert(path.to_string(), json!({"get": get}));
    }
    let mut schemas = inputs.take_definitions(true);
    schemas.extend(outputs.take_definitions(true));
    // alloy's own would allow upper case and no `0x`, which no reply has.
    schemas.insert("FixedBytes".into(), Hex::<32>::json_schema(&mut outputs).to_value());
    schemas.insert("Address".into(), Hex::<20>::json_schema(&mut outputs).to_value());
    let info = json!({"title": title, "version": env!("CARGO_PKG_VERSION")});
    json!({"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}})
}

/// Such as `get_tasks_by_task_id`.
fn name(path: &str) -> String {
    let words = path.trim_start_matches("/v1").replace('{', "by_").replace('}', "").replace(['/', '-', '.'], "_");
    if words == "_" { "get_descriptor".into() } else { format!("get{words}") }
}
