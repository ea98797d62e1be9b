"""Sockets, framing, signatures and encryption, with frames built by hand where clients can't."""

import hmac
import json
import re
import socket
import subprocess
import uuid

import pytest
import zmq
from jupyter_client import KernelManager
from jupyter_client.session import Session
from zmq.utils.monitor import recv_monitor_message

from client import TIMEOUT

pytestmark = pytest.mark.sanitize
DELIMITER = b"<IDS|MSG>"
PORTS = ["shell_port", "control_port", "stdin_port", "iopub_port", "hb_port"]


def header(kind="kernel_info_request", **extra):
    return json.dumps({"msg_id": str(uuid.uuid4()), "msg_type": kind, **extra}).encode()


def signed(kernel, head, content=b"{}", metadata=b"{}"):
    parts = [head, b"{}", metadata, content]
    return [DELIMITER, kernel.client.session.sign(parts), *parts]


@pytest.fixture
def connect():
    """Opens plain ZeroMQ sockets to a kernel under test."""
    context = zmq.Context()
    context.rcvtimeo = TIMEOUT * 1000
    opened = []

    def open_socket(kernel, port="shell_port", kind=zmq.DEALER, **options):
        info, peer = kernel.manager.get_connection_info(), context.socket(kind)
        for name, value in options.items():
            setattr(peer, name, value)
        separator = ":" if info["transport"] == "tcp" else "-"
        peer.connect(f"{info['transport']}://{info['ip']}{separator}{info[port]}")
        opened.append(peer)
        return peer

    yield open_socket
    context.destroy(linger=0)


def assert_unanswered(kernel, peer, frames):
    """A socket keeps its order, so the next reply shows whether the frames got one."""
    sentinel = header()
    peer.send_multipart(frames)
    peer.send_multipart(signed(kernel, sentinel))
    assert peer.recv_multipart()[3] == sentinel


def test_reply_has_a_full_header_and_echoes_the_request(kernel, connect):
    peer, head = connect(kernel), header(subshell_id=None, extra={"é": [1, 2.5]})
    peer.send_multipart([b"hop 1", b"hop 2", *signed(kernel, head), b"\xff a buffer"])
    *route, signature, own, parent, metadata, content = peer.recv_multipart()
    assert route == [b"hop 1", b"hop 2", DELIMITER]
    key = kernel.client.session.key
    assert signature == hmac.digest(key, own + parent + metadata + content, "sha256").hex().encode()
    assert (parent, metadata) == (head, b"{}")
    fields = json.loads(own)
    assert all(fields[name] for name in ("msg_id", "session", "username"))
    assert (fields["msg_type"], fields["version"]) == ("kernel_info_reply", "5.5")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", fields["date"])


@pytest.mark.parametrize("port", ["shell_port", "control_port"])
def test_wrong_signatures_are_dropped(kernel, connect, port):
    peer = connect(kernel, port)
    _, good, *parts = signed(kernel, header("shutdown_request"))
    for signature in (b"", b"0" * 64, good[:-1], good + b"0", good.upper()):
        assert_unanswered(kernel, peer, [DELIMITER, signature, *parts])
    assert_unanswered(kernel, peer, [DELIMITER, good, *parts[:3], b'{"restart": true}'])
    assert "its signature is wrong" in kernel.log


def test_a_replay_is_dropped_on_every_socket(kernel, connect):
    peer, frames = connect(kernel), signed(kernel, header())
    # A forgery must not use up the signature that it borrows.
    assert_unanswered(kernel, peer, [*frames[:-1], b'{"forged": 1}'])
    peer.send_multipart(frames)
    assert peer.recv_multipart()[3] == frames[2]
    assert_unanswered(kernel, peer, frames)
    assert_unanswered(kernel, connect(kernel, "control_port"), frames)


def test_malformed_messages_are_dropped(kernel, connect):
    peer, whole = connect(kernel), signed(kernel, header())
    heads = [b"", b"[]", b"{", b"\xff", b'{"msg_id": "1"}', b'{"msg_id": 1, "msg_type": 2}']
    for frames in ([b""], [b"noise"] * 9, [DELIMITER], whole[:-1], whole[1:]):
        assert_unanswered(kernel, peer, frames)
    for head in heads:
        assert_unanswered(kernel, peer, signed(kernel, head))


@pytest.mark.parametrize(
    "content",
    [b'{"code": "\\ud800"}', b'{"code": "", "n": 99999999999999999999}', b"[]", b"", b"[" * 9999],
    ids=["surrogate", "huge number", "array", "empty", "deep"],
)
@pytest.mark.parametrize("kind", ["execute_request", "complete_request"])
def test_unreadable_content_gets_an_error_reply_and_idle(kernel, kind, content):
    head = header(kind)
    kernel.client.shell_channel.socket.send_multipart(signed(kernel, head, content))
    result = kernel.collect(json.loads(head)["msg_id"])
    assert result.ename == "BadRequest"
    assert ("error" in result.kinds) == (kind == "execute_request")


def test_unreadable_metadata_is_ignored(kernel):
    head = header("execute_request")
    frames = signed(kernel, head, b'{"code": "!echo hi"}', metadata=b"null")
    kernel.client.shell_channel.socket.send_multipart(frames)
    assert kernel.collect(json.loads(head)["msg_id"]).stdout == "hi\n"


def test_every_subscriber_is_welcomed_under_its_topic(kernel, connect):
    assert kernel.welcome["msg_type"] == "iopub_welcome"
    connect(kernel, "iopub_port", zmq.SUB, subscribe=b"\xff not UTF-8")
    for topic in ("", "", "some.topic"):
        frames = connect(kernel, "iopub_port", zmq.SUB, subscribe=topic.encode()).recv_multipart()
        assert frames[0] == topic.encode()
        assert json.loads(frames[3])["msg_type"] == "iopub_welcome"
        assert (frames[4], json.loads(frames[6])) == (b"{}", {"subscription": topic})


def test_a_client_that_reconnects_under_its_old_identity_is_heard(kernel, connect):
    for _ in range(2):
        peer, head = connect(kernel, identity=b"the same"), header()
        peer.send_multipart(signed(kernel, head))
        assert peer.recv_multipart()[3] == head


def test_heartbeat_control_and_welcome_are_served_during_a_cell(kernel, connect):
    request = kernel.submit("!echo started; sleep 600")
    while kernel.receive(kernel.client.iopub_channel, request)["msg_type"] != "stream":
        pass
    heart = connect(kernel, "hb_port", zmq.REQ)
    heart.send(b"\x00ping\xff")
    assert heart.recv() == b"\x00ping\xff"
    assert (
        b"iopub_welcome"
        in connect(kernel, "iopub_port", zmq.SUB, subscribe=b"").recv_multipart()[3]
    )
    control = kernel.client.control_channel
    info = kernel.collect(kernel.send("kernel_info_request", channel=control), channel=control)
    assert (info.kinds, info.reply["implementation"]) == (["busy", "idle"], "cudacell")
    assert kernel.collect(request, interrupt_after=0).ename == "Interrupted"


@pytest.mark.parametrize("scheme", ["hmac-sha512", "hmac-md5", "hmac-sha3_256"])
def test_other_signature_schemes(start_kernel, scheme):
    kernel = start_kernel(session=Session(signature_scheme=scheme, key=b"00ff"))
    assert kernel.ok("!echo signed").stdout == "signed\n"


def test_an_empty_key_turns_signing_off(start_kernel, connect):
    kernel = start_kernel(session=Session(key=b""))
    peer, head = connect(kernel), header()
    for signature in (b"", b"", b"anything"):
        peer.send_multipart([DELIMITER, signature, head, b"{}", b"{}", b"{}"])
        assert peer.recv_multipart()[1] == b""


@pytest.mark.skipif(
    not hasattr(KernelManager, "transport_encryption"), reason="needs jupyter_client 8.9"
)
def test_curve_encrypts_all_five_sockets(start_kernel, connect):
    kernel = start_kernel(transport="tcp", transport_encryption="required")
    assert kernel.ok("!echo private").stdout == "private\n"
    public, secret = zmq.curve_keypair()
    keys = {"curve_publickey": public, "curve_secretkey": secret}
    for port in PORTS:
        kind = zmq.SUB if port == "iopub_port" else zmq.DEALER
        for options in ({}, {"curve_serverkey": kernel.manager.curve_publickey, **keys}):
            peer = connect(kernel, port, kind, **options)
            assert shakes_hands(peer) == bool(options), port


def shakes_hands(peer):
    address = peer.last_endpoint.decode()
    peer.disconnect(address)
    monitor = peer.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
    peer.connect(address)
    event = recv_monitor_message(monitor)["event"]
    peer.disable_monitor()
    return event == zmq.EVENT_HANDSHAKE_SUCCEEDED


def run_with_connection_file(executable, folder, text):
    (folder / "connection.json").write_text(text)
    command = [executable, "-f", "connection.json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"signature_scheme": "hmac-nothing"}, 'scheme "hmac-nothing" is not supported'),
        ({"signature_scheme": "sha256"}, 'scheme "sha256" is not supported'),
        ({"key": 5}, '"key" must be a string'),
        ({"transport": "udp"}, "neither tcp nor ipc"),
        ({"hb_port": None}, '"hb_port" must be a number'),
        ({"curve_secretkey": "0" * 40}, "must both have 40 characters"),
        ({"curve_secretkey": "~" * 40, "curve_publickey": "~" * 40}, "not valid Z85"),
        ({"ip": "no/such/folder"}, "cannot listen on ipc://no/such/folder-1"),
    ],
)
def test_a_bad_connection_file_is_refused(executable, tmp_path, fields, message):
    good = {"transport": "ipc", "ip": "socket", "key": "k"}
    good |= {port: number for number, port in enumerate(PORTS, 1)}
    done = run_with_connection_file(executable, tmp_path, json.dumps(good | fields))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert message in done.stderr


def test_a_broken_connection_file_is_not_quoted(executable, tmp_path):
    done = run_with_connection_file(executable, tmp_path, '{"key" "hush"}')
    assert done.returncode == 1
    assert "not valid JSON at line 1" in done.stderr
    assert "hush" not in done.stderr


def test_a_taken_port_ends_the_kernel_at_once(executable, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        fields = dict.fromkeys(PORTS, taken.getsockname()[1])
        done = run_with_connection_file(executable, tmp_path, json.dumps(fields))
    assert done.returncode == 1
    assert "Address already in use" in done.stderr
