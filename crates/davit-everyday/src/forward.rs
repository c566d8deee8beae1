//! `forward`: a service's published ports on this machine.

use std::cell::Cell;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use davit_cluster::{Error, Mirror, Output};
use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::POD;
use davit_object::release::Port;
use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{Running, until_signal};
use davit_deploy::Stop;
use davit_plan::objects::status::is_ready;
use davit_plan::refuse;
use davit_plan::state::Member;

/// A connection waits this long for a pod, as during a restart.
const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(300);
/// This is added to a port that only root may open.
const UNPRIVILEGED: u16 = 8000;

#[derive(Default)]
pub struct ForwardOptions {
    /// Empty for the loopback addresses.
    pub addresses: Vec<IpAddr>,
    /// In place of the Compose file's, if there are any.
    pub ports: Vec<Port>,
}

pub(crate) struct Listener {
    socket: TcpListener,
    /// A position among the members.
    member: usize,
    target: u16,
}

impl Running<'_> {
    /// It runs until a signal comes.
    pub fn forward(&self, named: &[String], options: &ForwardOptions) -> Result<(), Stop> {
        self.block_on(until_signal(false, async {
            let mut members = self.members(named).await?.list;
            members.retain(|member| member.is_deployed() || !named.is_empty());
            let (listeners, lines, errors) = self.listen(&members, options, Diagnostic::error).await;
            refuse(errors)?;
            if listeners.is_empty() {
                let error = Diagnostic::error(Code::NoPorts, "there is no published TCP port to forward");
                return Err(error.help("name a service and a port: `davit forward db --publish 5432:5432`").into());
            }
            self.streams.write(Output::Standard(lines.into())).await.map_err(Error::Output)?;
            self.serve(&members, &listeners).await
        }))
    }

    /// Also gives a line for each port that is open, and a message for each that cannot be opened.
    pub(crate) async fn listen(
        &self,
        members: &[Member<'_>],
        options: &ForwardOptions,
        severity: fn(Code, String) -> Diagnostic,
    ) -> (Vec<Listener>, String, Vec<Diagnostic>) {
        let (mut listeners, mut lines, mut failures) = (Vec::new(), String::new(), Vec::new());
        for (position, member) in members.iter().enumerate() {
            let (Some(service), name) = (member.service, &member.name) else { continue };
            let ports = if options.ports.is_empty() { &service.ports } else { &options.ports };
            for &Port { target, published, protocol } in ports {
                let wanted = published.unwrap_or_default();
                if protocol != "TCP" {
                    let message = format!(
                        "the {protocol} port {target} of service `{name}` is left out, since Kubernetes forwards only TCP"
                    );
                    self.scope().console.message(Diagnostic::note(Code::PortNotForwarded, message));
                    continue;
                }
                let sockets = match bind(&options.addresses, wanted).await {
                    Err(error) if error.kind() == ErrorKind::PermissionDenied && wanted < 1024 => {
                        bind(&options.addresses, wanted + UNPRIVILEGED).await
                    }
                    outcome => outcome,
                };
                match sockets {
                    Ok(sockets) => {
                        for address in sockets
                            .iter()
                            .filter_map(|socket| socket.local_addr().ok())
                            .take(options.addresses.len().max(1))
                        {
                            let shown = if options.addresses.is_empty() {
                                format!("localhost:{}", address.port())
                            } else {
                                address.to_string()
                            };
                            lines += &format!("Forwarding {shown} to {name}:{target}\n");
                        }
                        listeners.extend(sockets.into_iter().map(|socket| Listener {
                            socket,
                            member: position,
                            target,
                        }));
                    }
                    Err(error) => {
                        let cause = if error.kind() == ErrorKind::AddrInUse {
                            "it is in use on this machine".into()
                        } else {
                            error.to_string()
                        };
                        let message = severity(
                            Code::PortInUse,
                            format!("cannot open the port {wanted} for service `{name}`: {cause}"),
                        );
                        let other =
                            format!("davit forward {} --publish PORT:{target}", davit_document::shell_word(name));
                        failures.push(message.help(format!("stop what listens there, such as the same project under Docker, or choose another port: `{other}`")));
                    }
                }
            }
        }
        (listeners, lines, failures)
    }

    /// Gives each connection to a pod that is ready by then.
    pub(crate) async fn serve(&self, members: &[Member<'_>], listeners: &[Listener]) -> Result<(), Stop> {
        let mut mirror = Mirror::new(&self.scope().api, self.scope().namespace(), [POD]);
        let pods = watch::Sender::new(Vec::new());
        let follow = async {
            loop {
                mirror.change().await?;
                let has_listener = |position| listeners.iter().any(|listener| listener.member == position);
                let of_member =
                    |(position, member)| if has_listener(position) { candidates(member, &mirror) } else { Vec::new() };
                if mirror.is_complete() {
                    pods.send_replace(members.iter().enumerate().map(of_member).collect());
                }
            }
        };
        tokio::select! {
            outcome = follow => outcome,
            outcome = self.accept(members, listeners, &pods) => outcome,
        }
    }

    /// `pods` has those of each member that may get a connection.
    pub(crate) async fn accept(
        &self,
        members: &[Member<'_>],
        listeners: &[Listener],
        pods: &watch::Sender<Vec<Vec<Text>>>,
    ) -> Result<(), Stop> {
        let incoming = listeners.iter().map(|listener| {
            stream::poll_fn(move |context| {
                listener.socket.poll_accept(context).map(|accepted| Some((listener, accepted)))
            })
        });
        let mut incoming = stream::select_all(incoming).chain(stream::pending());
        let turn = Cell::new(0);
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some((listener, accepted)) = incoming.next() => match accepted {
                    Ok((client, _)) => connections.push(self.connect(client, listener, &members[listener.member].name, pods.subscribe(), &turn)),
                    // The process may have run out of file descriptors.
                    Err(_) => sleep(PAUSE).await,
                },
                Some(outcome) = connections.next() => outcome?,
            }
        }
    }

    /// Only a lack of permission is an error. Any other failure ends just this connection.
    async fn connect(
        &self,
        mut client: TcpStream,
        listener: &Listener,
        name: &str,
        mut pods: watch::Receiver<Vec<Vec<Text>>>,
        turn: &Cell<usize>,
    ) -> Result<(), Stop> {
        // It only makes small messages quicker.
        drop(client.set_nodelay(true));
        let start = tokio::time::Instant::now();
        let trouble = loop {
            let has_pod = |all: &Vec<Vec<Text>>| all.get(listener.member).is_some_and(|own| !own.is_empty());
            let pod = match timeout(PATIENCE.saturating_sub(start.elapsed()), pods.wait_for(has_pod)).await {
                Ok(Ok(all)) => all[listener.member][turn.replace(turn.get() + 1) % all[listener.member].len()].clone(),
                _ => break "it has no running pod".into(),
            };
            match self.pods().tunnel(&pod, listener.target, &mut client).await {
                Ok(Some(said)) if said.contains("refused") => {
                    break "nothing listens there on the pod's loopback address".into();
                }
                Ok(_) => return Ok(()),
                Err(error) if error.has_status(401) || error.has_status(403) => return Err(error.into()),
                Err(error) if start.elapsed() > PATIENCE => break error.to_string(),
                Err(_) => sleep(PAUSE).await,
            }
        };
        self.scope().step(format!("Cannot forward a connection to {name}:{}: {trouble}", listener.target));
        Ok(())
    }
}

/// Docker passes connections to a container that is not healthy too.
fn candidates(member: &Member, mirror: &Mirror) -> Vec<Text> {
    let running = Vec::from_iter(mirror.all(POD).filter(|pod| member.owns(pod) && member.runs_in(pod)));
    let has_ready = running.iter().any(|pod| is_ready(pod));
    running.into_iter().filter(|pod| is_ready(pod) || !has_ready).map(|pod| pod.name().into()).collect()
}

/// With port 0, the system chooses one for all addresses.
async fn bind(addresses: &[IpAddr], mut port: u16) -> std::io::Result<Vec<TcpListener>> {
    let (loopback, mut sockets) = ([Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()], Vec::new());
    for address in if addresses.is_empty() { &loopback } else { addresses } {
        match TcpListener::bind(SocketAddr::new(*address, port)).await {
            Ok(socket) => {
                port = socket.local_addr()?.port();
                sockets.push(socket);
            }
            // This machine has no IPv6.
            Err(error) if addresses.is_empty() && address.is_ipv6() && error.kind() != ErrorKind::AddrInUse => {}
            Err(error) => return Err(error),
        }
    }
    Ok(sockets)
}
