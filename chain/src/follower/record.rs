//! The stored form of an event: its log, and the block that it was in.

use std::io;

use alloy_primitives::{B256, LogData};
use prost::Message;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BlockId {
    pub number: u64,
    pub hash: B256,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Record {
    pub block: BlockId,
    pub log: LogData,
}

/// Words are stored without their leading zeros, which are a third of a log.
#[derive(Message)]
struct Stored {
    #[prost(uint64, tag = "1")]
    block_number: u64,
    #[prost(bytes, tag = "2")]
    block_hash: Vec<u8>,
    #[prost(bytes, repeated, tag = "3")]
    topics: Vec<Vec<u8>>,
    #[prost(bytes, repeated, tag = "4")]
    data: Vec<Vec<u8>>,
}

impl Record {
    pub fn encode(&self) -> Vec<u8> {
        Stored {
            block_number: self.block.number,
            block_hash: trim(&self.block.hash.0),
            topics: self.log.topics().iter().map(|topic| trim(&topic.0)).collect(),
            data: self.log.data.as_chunks().0.iter().map(trim).collect(),
        }
        .encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let stored = Stored::decode(bytes)?;
        let words = |trimmed: &[Vec<u8>]| trimmed.iter().map(|word| pad(word)).collect::<io::Result<Vec<B256>>>();
        Ok(Self {
            block: BlockId { number: stored.block_number, hash: pad(&stored.block_hash)? },
            log: LogData::new_unchecked(
                words(&stored.topics)?,
                words(&stored.data)?.iter().flat_map(|w| w.0).collect(),
            ),
        })
    }
}

fn trim(word: &[u8; 32]) -> Vec<u8> {
    word[word.iter().take_while(|byte| **byte == 0).count()..].to_vec()
}

fn pad(trimmed: &[u8]) -> io::Result<B256> {
    if trimmed.len() > B256::len_bytes() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "an event holds a word of over 32 bytes"));
    }
    Ok(B256::left_padding_from(trimmed))
}
