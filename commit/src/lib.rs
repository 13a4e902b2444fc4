//! Names the commit that a binary is built from.
//!
//! A build script would rebuild its whole package, and all that uses it, at every commit. A macro in `main.rs`
//! rebuilds only that file.

use std::{path::Path, process::Command};

use proc_macro::TokenStream;

/// Expands to a text such as `"0.1.0 (3f2a9c1d04be)"`.
#[proc_macro]
pub fn version(_: TokenStream) -> TokenStream {
    let package = std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default();
    let package = Path::new(&package);
    let commit = from_git(package).or_else(|| from_cargo_checkout(package)).unwrap_or("unknown commit".into());
    // Cargo watches included files, and git appends to this one whenever HEAD moves.
    let reflog = git(package, &["rev-parse", "--git-path", "logs/HEAD"]).map(|path| package.join(path));
    let watch = reflog.filter(|path| path.is_file()).map(|path| format!("const _: &[u8] = include_bytes!({path:?});"));
    let code =
        format!("{{ {} concat!(env!(\"CARGO_PKG_VERSION\"), \" (\", {commit:?}, \")\") }}", watch.unwrap_or_default());
    code.parse().expect("the code above is well formed")
}

fn from_git(package: &Path) -> Option<String> {
    // Unpacked sources may lie inside some other repository.
    git(package, &["ls-files", "--error-unmatch", "Cargo.toml"])?;
    let commit = git(package, &["rev-parse", "--short=12", "HEAD"])?;
    let changes = git(package, &["status", "--porcelain", "--untracked-files=no"])?;
    Some(if changes.is_empty() { commit } else { format!("{commit}, modified") })
}

/// `cargo install --git` needs no git program, and names its checkout after the commit.
fn from_cargo_checkout(package: &Path) -> Option<String> {
    let checkout = package.parent().filter(|checkout| checkout.join(".cargo-ok").exists())?;
    Some(checkout.file_name()?.to_str()?.into())
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").arg("--no-optional-locks").args(arguments).current_dir(folder).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
