//! Finds every vector file under a folder, and picks its group by its `kind`, or else by its path. What cannot be run
//! fails; nothing but files that are not JSON is passed over.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use crate::{bls, case::Case, interfold, necter, quorate, runtime::Runtime};

/// Takes each case's name and verdict.
type Sink<'a> = &'a mut dyn FnMut(&str, Result<()>);

pub struct Suite<'a> {
    root: &'a Path,
    runtime: Runtime,
}

impl<'a> Suite<'a> {
    pub fn new(root: &'a Path) -> Result<Self> {
        Ok(Self { root, runtime: Runtime::new()? })
    }

    pub fn run(&self, sink: Sink) {
        self.visit(self.root, &[], sink);
    }

    fn visit(&self, path: &Path, ancestors: &[PathBuf], sink: Sink) {
        let name = path.strip_prefix(self.root).unwrap_or(path).to_string_lossy();
        let visited = fs::metadata(path).map_err(Into::into).and_then(|found| match name.strip_suffix(".json") {
            _ if found.is_dir() => self.folder(path, ancestors, sink),
            Some(group) => self.file(path, group, sink),
            None => Ok(()),
        });
        if visited.is_err() {
            sink(&name, visited);
        }
    }

    fn folder(&self, path: &Path, ancestors: &[PathBuf], sink: Sink) -> Result<()> {
        let real = path.canonicalize()?;
        ensure!(!ancestors.contains(&real), "it links back to a folder above it");
        let ancestors = [ancestors, &[real]].concat();
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().for_each(|entry| self.visit(entry, &ancestors, sink));
        Ok(())
    }

    fn file(&self, path: &Path, group: &str, sink: Sink) -> Result<()> {
        let text = fs::read_to_string(path)?;
        let place: Vec<_> = group.split('/').collect();
        let kind = interfold::kind(&text);
        let cases = match place[..] {
            _ if kind.is_some() => Case::list(&text, Case::standard)?,
            ["bls", "ethereum", _, _] => vec![bls::ethereum_case(&text)],
            ["bls", "eip2333"] => Case::list(&text, bls::derivation_case)?,
            ["bls", "eip2335", bls::KEYSTORE_ANSWERS] => vec![],
            ["bls", "eip2335", _] => vec![bls::keystore_case(&text, path)],
            _ => Case::list(&text, Case::standard)?,
        };
        for (index, case) in cases.into_iter().enumerate() {
            let label = case.as_ref().ok().and_then(|case| case.name.clone()).unwrap_or_else(|| format!("#{index}"));
            let verdict = case.and_then(|case| {
                case.check(|input| match place[..] {
                    _ if let Some(kind) = &kind => interfold::answer(kind, input),
                    ["quorate", "certificates"] => quorate::answer(input),
                    ["necter", group] => necter::answer(group, input),
                    ["runtime", group] => self.runtime.answer(group, input),
                    ["bls", "ethereum", operation, _] => bls::ethereum(operation, input),
                    ["bls", "eip2333"] => bls::derivation(input),
                    ["bls", "eip2335", _] => bls::keystore(input),
                    _ => bail!("no group of vectors is known at this path"),
                })
            });
            sink(&format!("{group}.json {label}"), verdict);
        }
        Ok(())
    }
}
