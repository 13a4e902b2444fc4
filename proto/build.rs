fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    let files = protox::compile(["sealed.proto", "wire.proto"], ["schema"])?;
    prost_build::Config::new().bytes(["."]).compile_fds(files)?;
    Ok(())
}
