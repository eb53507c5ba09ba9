//! The link between a daemon and a process that has registered a state: what their connection becomes.
//!
//! Only the daemon speaks on it, a byte at a time. A byte that wants an answer brings one end of a new
//! socket pair, so every request has a connection of its own and a hang-up reaches whoever performs it.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

/// Describe the state on this channel.
pub(super) const PROBE: u8 = b'?';
/// Describe the state on this channel, and then perform the request that arrives on it.
pub(crate) const REQUEST: u8 = b'!';
/// The name is gone, and is not to be registered again.
pub(crate) const CLOSED: u8 = b'.';

/// Hands the process a new channel and returns our end. It does not wait, whatever the process is doing.
pub(super) fn open_channel(link: &UnixStream, purpose: u8) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    sendmsg::<()>(
        link.as_raw_fd(),
        &[IoSlice::new(&[purpose])],
        &[ControlMessage::ScmRights(&[theirs.as_raw_fd()])],
        MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL,
        None,
    )?;
    Ok(ours)
}

/// The daemon's next byte, with its channel unless this process has run out of descriptors.
pub(crate) fn receive(link: &UnixStream) -> io::Result<(u8, Option<UnixStream>)> {
    #[cfg(not(target_vendor = "apple"))]
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    #[cfg(target_vendor = "apple")]
    let flags = MsgFlags::empty();
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut buffers = [IoSliceMut::new(&mut byte)];
    let message = recvmsg::<()>(link.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
    if message.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut channel = None;
    for control in message.cmsgs().into_iter().flatten() {
        if let ControlMessageOwned::ScmRights(descriptors) = control {
            for descriptor in descriptors {
                // SAFETY: the system has just made this descriptor for us, so nothing else owns it.
                channel = Some(unsafe { UnixStream::from_raw_fd(descriptor) });
            }
        }
    }
    Ok((byte[0], channel))
}
