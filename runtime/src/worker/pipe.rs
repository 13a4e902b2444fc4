//! What crosses a worker's pipes: frames that start with a 32-bit length. The first frame in is the wasm. Each later
//! one is a request, and has one reply.

use std::io::{self, Read, Write};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{
    Report,
    engine::Fault,
    limits::{MAX_OUTPUT_BYTES, MAX_WASM_BYTES},
};

/// JSON spends up to six bytes on one of output; the events and the rest fit in two more.
const MAX_REPLY_BYTES: usize = 8 * MAX_OUTPUT_BYTES;

pub type Reply = Result<Report, Fault>;

pub struct Request<'a> {
    pub func_id: u32,
    pub gas_limit: u64,
    pub input: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn to_frame(&self) -> Vec<u8> {
        frame(&[&self.func_id.to_be_bytes(), &self.gas_limit.to_be_bytes(), self.input])
    }

    pub fn decode(frame: &'a [u8]) -> Option<Self> {
        let (func_id, rest) = frame.split_first_chunk()?;
        let (gas_limit, input) = rest.split_first_chunk()?;
        Some(Self { func_id: u32::from_be_bytes(*func_id), gas_limit: u64::from_be_bytes(*gas_limit), input })
    }
}

/// One buffer, so that a small frame is one write and wakes its reader once.
pub fn frame(parts: &[&[u8]]) -> Vec<u8> {
    let len = parts.iter().map(|part| part.len()).sum::<usize>() as u32;
    [&[len.to_be_bytes().as_slice()], parts].concat().concat()
}

fn buffer(len: u32, limit: usize) -> io::Result<Vec<u8>> {
    if len as usize > limit {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a frame of {len} bytes is over the limit")));
    }
    Ok(vec![0; len as usize])
}

pub fn read_request_frame(pipe: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    pipe.read_exact(&mut len)?;
    let mut frame = buffer(u32::from_be_bytes(len), MAX_WASM_BYTES)?;
    pipe.read_exact(&mut frame)?;
    Ok(frame)
}

pub fn write_reply(pipe: &mut impl Write, reply: &Reply) -> io::Result<()> {
    pipe.write_all(&frame(&[&serde_json::to_vec(reply)?]))?;
    pipe.flush()
}

pub async fn read_reply(pipe: &mut (impl AsyncRead + Unpin)) -> io::Result<Reply> {
    let mut frame = buffer(pipe.read_u32().await?, MAX_REPLY_BYTES)?;
    pipe.read_exact(&mut frame).await?;
    Ok(serde_json::from_slice(&frame)?)
}
