//! A small file system under one folder, which can be filled to its last byte.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};

use super::Sandbox;
use crate::drill::verdict::copy_files;

const SIZE_BYTES: u64 = 64 << 20;
const SPARE_BYTES: u64 = 256 << 10;

pub struct Volume {
    dir: PathBuf,
    ballast: PathBuf,
}

impl Volume {
    /// The folder keeps its files.
    pub fn mount(sandbox: Sandbox, dir: &Path) -> Result<Self> {
        let aside = dir.with_extension("aside");
        fs::rename(dir, &aside)?;
        fs::create_dir(dir)?;
        sandbox.run(&format!("mount -t tmpfs -o size={SIZE_BYTES} drill {{}}"), &[&dir])?;
        copy_files(&aside, dir)?;
        fs::remove_dir_all(aside)?;
        // In a folder of its own, so that it is not taken for one of the database's files.
        fs::create_dir(dir.join("ballast"))?;
        Ok(Self { dir: dir.into(), ballast: dir.join("ballast/zeros") })
    }

    /// Leaves a stopped database room to start in, and too little to reserve space that would outlast the drill.
    pub fn nearly_fill(&self) -> Result<()> {
        let mut room = SPARE_BYTES;
        for file in fs::read_dir(&self.dir)? {
            let path = file?.path();
            if path.is_file() {
                // This gives up what is reserved past its end, which a start would free.
                let length = path.metadata()?.len();
                File::options().write(true).open(path)?.set_len(length)?;
                room += length;
            }
        }
        let ballast = self.fill()?;
        Ok(ballast.set_len(ballast.metadata()?.len().saturating_sub(room))?)
    }

    /// Writes to the ballast until the kernel answers ENOSPC.
    pub fn fill(&self) -> Result<File> {
        let mut ballast = File::options().append(true).create(true).open(&self.ballast)?;
        match io::copy(&mut io::repeat(0).take(SIZE_BYTES + 1), &mut ballast) {
            Err(error) if error.kind() == ErrorKind::StorageFull => Ok(ballast),
            other => bail!("{} did not fill its volume: {other:?}", self.ballast.display()),
        }
    }

    pub fn make_room(&self) -> Result<()> {
        Ok(fs::remove_file(&self.ballast)?)
    }
}
