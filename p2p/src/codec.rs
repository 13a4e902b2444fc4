//! One request and one response on each stream, both of bounded size.

use std::io;

use bytes::Bytes;
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use libp2p::{StreamProtocol, request_response};

use crate::limits;

#[derive(Debug)]
pub(crate) struct Request {
    pub bytes: Vec<u8>,
    /// Not sent: it limits what we read in reply.
    pub response_limit: usize,
}

/// Each stream has a copy of its own.
#[derive(Clone, Default)]
pub(crate) struct Codec {
    response_limit: usize,
}

async fn read_to_end(stream: impl AsyncRead + Unpin, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if stream.take(limit as u64 + 1).read_to_end(&mut bytes).await? > limit {
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a message of over {limit} bytes")));
    }
    Ok(bytes)
}

impl request_response::Codec for Codec {
    type Protocol = StreamProtocol;
    type Request = Request;
    type Response = Bytes;

    async fn read_request<T: AsyncRead + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
    ) -> io::Result<Request> {
        Ok(Request { bytes: read_to_end(io, limits::REQUEST_BYTES).await?, response_limit: 0 })
    }

    async fn read_response<T: AsyncRead + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
    ) -> io::Result<Bytes> {
        read_to_end(io, self.response_limit).await.map(Bytes::from)
    }

    async fn write_request<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        request: Request,
    ) -> io::Result<()> {
        self.response_limit = request.response_limit.min(limits::RESPONSE_BYTES);
        io.write_all(&request.bytes).await
    }

    async fn write_response<T: AsyncWrite + Unpin + Send>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        bytes: Bytes,
    ) -> io::Result<()> {
        io.write_all(&bytes).await
    }
}
