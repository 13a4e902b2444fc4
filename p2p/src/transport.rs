//! TCP, noise and yamux. Anyone can start a handshake, so those under way share a [`Room`].

use std::{
    io,
    net::IpAddr,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures::future::{BoxFuture, Either, select};
use libp2p::{
    Multiaddr, PeerId, Transport,
    core::{
        muxing::StreamMuxerBox,
        transport::{Boxed, DialOpts, ListenerId, TransportError, TransportEvent},
        upgrade::Version,
    },
    identity::Keypair,
    multiaddr::Protocol,
    noise, tcp, yamux,
};
use quorate_limits::Room;

use crate::limits;

type Link = (PeerId, StreamMuxerBox);

pub(crate) struct Guarded {
    inner: Boxed<Link>,
    handshakes: Room,
}

pub(crate) fn new(identity: &Keypair, handshakes: usize) -> Result<Guarded, noise::Error> {
    let mut streams = yamux::Config::default();
    streams.set_max_num_streams(limits::STREAMS_PER_LINK);
    let inner = tcp::tokio::Transport::new(tcp::Config::default().nodelay(true))
        .upgrade(Version::V1Lazy)
        .authenticate(noise::Config::new(identity)?)
        .multiplex(streams)
        .boxed();
    Ok(Guarded { inner, handshakes: Room::new(handshakes) })
}

impl Transport for Guarded {
    type Output = Link;
    type Error = io::Error;
    type ListenerUpgrade = BoxFuture<'static, io::Result<Link>>;
    type Dial = BoxFuture<'static, io::Result<Link>>;

    fn listen_on(&mut self, id: ListenerId, address: Multiaddr) -> Result<(), TransportError<io::Error>> {
        self.inner.listen_on(id, address)
    }

    fn remove_listener(&mut self, id: ListenerId) -> bool {
        self.inner.remove_listener(id)
    }

    fn dial(&mut self, address: Multiaddr, options: DialOpts) -> Result<Self::Dial, TransportError<io::Error>> {
        self.inner.dial(address, options)
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<TransportEvent<Self::ListenerUpgrade, io::Error>> {
        let event = ready!(Pin::new(&mut self.inner).poll(cx));
        let TransportEvent::Incoming { send_back_addr, .. } = &event else { return Poll::Ready(event) };
        let (place, evicted) = self.handshakes.enter(ip_of(send_back_addr));
        Poll::Ready(event.map_upgrade(|handshake| -> Self::ListenerUpgrade {
            Box::pin(async move {
                let _place = place;
                match select(evicted, handshake).await {
                    Either::Left(_) => Err(io::Error::other("a newer handshake took its place")),
                    Either::Right((link, _)) => link,
                }
            })
        }))
    }
}

fn ip_of(address: &Multiaddr) -> IpAddr {
    match address.iter().next() {
        Some(Protocol::Ip4(ip)) => ip.into(),
        Some(Protocol::Ip6(ip)) => ip.into(),
        _ => [0; 4].into(),
    }
}
