"""The server with a Ray of its own, through Triton's client."""

import gzip
import http.client
import ipaddress
import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from serving import client, infer, server
from tritonclient.utils import InferenceServerException

X = np.array([[1, 2, 6]], np.float32)
QUEUE = 20


@pytest.fixture(scope="module")
def running(models):
    with server(models, "--max-request-mib=1", f"--max-queue={QUEUE}") as running:
        yield running


@pytest.fixture
def address(running):
    return running[1]


def post(address, body, **headers):
    connection = http.client.HTTPConnection(address)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("POST", "/v2/models/scale/infer", body, headers)
    return connection


def test_health_and_metadata(address):
    triton = client(address)
    assert triton.is_server_live()
    assert triton.is_server_ready()
    assert triton.is_model_ready("scale", "1")
    assert not triton.is_model_ready("scale", "3")
    assert triton.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = triton.get_model_metadata("scale")
    assert metadata["versions"] == ["1", "2"]
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]


def test_the_latest_version_answers_unless_another_is_named(address):
    triton = client(address)
    assert infer(triton, "scale", X).tolist() == [[2, 4, 12]]
    assert infer(triton, "scale", X, model_version="1").tolist() == [[-1, -2, -6]]
    with pytest.raises(InferenceServerException, match=r'\[404\] there is no model "other"'):
        infer(triton, "other", X)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_a_request_may_be_compressed(address, algorithm):
    answer = infer(client(address), "scale", X, request_compression_algorithm=algorithm)
    assert answer.tolist() == [[2, 4, 12]]


def test_sixteen_clients_each_get_their_own_answers_and_errors(address):
    def converse(number):
        triton, rng, binary = client(address), np.random.default_rng(number), number % 2 == 0
        for turn in range(4):
            x = rng.standard_normal((1 + number % 3, 3), np.float32)
            np.testing.assert_array_equal(infer(triton, "scale", x, binary), 2 * x)
            np.testing.assert_allclose(infer(triton, "centre", x, binary), x - x.mean(), atol=1e-5)
            name = f"Zoë №{number}"
            (greeting,) = infer(triton, "greet", np.array([name.encode()], object), binary)
            assert (greeting.decode() if binary else greeting) == f"hello {name}"
            if (index := (number + turn) % 4) < 3:
                assert infer(triton, "lookup", np.array([index])).tolist() == [10 * (index + 1)]
            else:
                with pytest.raises(InferenceServerException, match=r"\[400\].*Gather"):
                    infer(triton, "lookup", np.array([index]))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(converse, range(16)))


@pytest.mark.parametrize("x", [X.astype(np.float64), X[:, :2]])
def test_a_wrong_type_or_shape_is_a_bad_request(address, x):
    with pytest.raises(InferenceServerException, match=r'\[400\].*"x"'):
        infer(client(address), "scale", x)


def test_a_large_request_is_refused_however_it_is_sent(address):
    large = b" " * (2**20 + 1)
    for connection in [
        post(address, None, Content_Length=str(2**40)),
        post(address, iter([large])),
        post(address, gzip.compress(large), Content_Encoding="gzip"),
    ]:
        response = connection.getresponse()
        assert response.status == 413
        assert json.load(response) == {"error": "a request may have at most 1048576 bytes"}


def test_a_full_queue_refuses_requests_until_it_has_room(address):
    def wait_for(status):
        deadline = time.monotonic() + 120
        while post(address, b"{}").getresponse().status != status:
            assert time.monotonic() < deadline

    unfinished = [post(address, None, Content_Length="1") for _ in range(QUEUE + 1)]
    wait_for(503)
    assert client(address).is_server_live()
    for connection in unfinished:
        connection.close()
    wait_for(400)


def test_a_page_of_another_site_is_refused(address):
    response = post(address, b"{}", Host="example.com").getresponse()
    assert (response.status, response.read()) == (400, b"Invalid host header")


def test_every_process_keeps_to_loopback_and_none_is_a_dashboard(running):
    processes = [running[0], *running[0].children(recursive=True)]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert sum(socket.status == psutil.CONN_LISTEN for socket in sockets) > 3
    for socket in sockets:
        ip = ipaddress.ip_address(socket.laddr.ip)
        assert (getattr(ip, "ipv4_mapped", None) or ip).is_loopback, socket
    assert not [it for it in processes if "dashboard.py" in " ".join(it.cmdline())]
