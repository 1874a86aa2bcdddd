"""The same tables from a live neuPrint server."""

import os
import queue
import threading
from collections.abc import Sequence
from importlib.metadata import version
from types import ModuleType

import pandas as pd

from kenyon.data.connectome.service import NeuPrint
from kenyon.data.connectome.tables import (
    CONNECTION_COLUMNS,
    KENYON_CELLS,
    MUSHROOM_BODY,
    NEURON_COLUMNS,
    Connectome,
    mushroom_body,
)
from kenyon.data.errors import UserError, import_extra

TOKEN_VARIABLE = "NEUPRINT_APPLICATION_CREDENTIALS"


def _wanted(node: str) -> str:
    # The public export holds the traced neurons that the volume's edge does not crop.
    return (
        f"{node}.status = 'Traced' AND NOT coalesce({node}.cropped, false) "
        f"AND {node}.type =~ '{MUSHROOM_BODY}'"
    )


NEURONS_QUERY = (
    f"MATCH (n:Neuron) WHERE {_wanted('n')} RETURN n.bodyId AS bodyId, n.type AS type, n.instance AS instance"
)
CONNECTIONS_QUERY = (
    f"MATCH (a:Neuron)-[c:ConnectsTo]->(b:Neuron) WHERE {_wanted('a')} AND {_wanted('b')} "
    f"AND NOT (a.type =~ '{KENYON_CELLS}' AND b.type =~ '{KENYON_CELLS}') "
    "RETURN a.bodyId AS bodyId_pre, b.bodyId AS bodyId_post, c.weight AS weight"
)


def query_connectome(service: NeuPrint, needs: Sequence[str]) -> Connectome:
    server, dataset, timeout = service.server, service.dataset, service.timeout
    if not os.environ.get(TOKEN_VARIABLE, "").strip():
        raise UserError(
            f"neuPrint needs a token: copy it from your account page there into {TOKEN_VARIABLE}. "
            "The public export, which is the default, needs none."
        )
    if not 0 < timeout <= 3600:
        raise UserError(f"The timeout must be above 0 and at most 3,600 seconds, not {timeout:g}.")
    if "://" in server and not server.startswith("https://"):
        raise UserError(f"The server must be reached by https://, to protect the token, not as {server}.")
    neuprint = import_extra("neuprint", "neuprint")
    answers: queue.SimpleQueue[list[pd.DataFrame] | str] = queue.SimpleQueue()
    # The client has no timeout, so it works in a thread that we can walk away from.
    threading.Thread(target=lambda: answers.put(_fetch(neuprint, server, dataset)), daemon=True).start()
    try:
        answer = answers.get(timeout=timeout)
    except queue.Empty:
        answer = f"did not answer within {timeout:g} s. Try again later, or allow a longer --timeout."
    if isinstance(answer, str):
        raise UserError(f"The neuPrint server {server} {answer}")
    neurons, connections = answer
    source = f"{dataset} on {server}, through neuprint-python {version('neuprint-python')}"
    return mushroom_body(neurons, connections, source, needs)


def _fetch(neuprint: ModuleType, server: str, dataset: str) -> list[pd.DataFrame] | str:
    """The two tables, or what went wrong in our own words: the client's or server's may quote the token."""
    import requests

    try:
        # The client would retry a bad certificate for over a minute and a half.
        requests.get(f"https://{server.removeprefix('https://').rstrip('/')}/api/version")
        client = neuprint.Client(server, dataset, os.environ[TOKEN_VARIABLE].strip(), progress=False)
        neurons = client.fetch_custom(NEURONS_QUERY)
        connections = client.fetch_custom(CONNECTIONS_QUERY)
        if neurons.empty or connections.empty:
            return f"gave an empty answer: {dataset} has no traced mushroom body."
        return [
            neurons[list(NEURON_COLUMNS)].astype({"bodyId": "int64"}),
            connections[list(CONNECTION_COLUMNS)].astype("int64"),
        ]
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", None)
        if status in (401, 403):
            return f"refused the token (HTTP {status}). Put a current one in {TOKEN_VARIABLE}."
        return f"failed with HTTP {status}. Try again later, or use the public export."
    except requests.exceptions.SSLError:
        return "has a certificate that could not be verified."
    except requests.ConnectionError:
        return "could not be reached. Check the address and the network."
    except Exception as error:  # the client reports bad tokens and unknown data sets as RuntimeError
        if "token" in str(error).lower() or isinstance(error, requests.exceptions.InvalidHeader):
            return f"was not asked: {TOKEN_VARIABLE} must hold the token alone, or its whole JSON document."
        if isinstance(error, RuntimeError):
            return f"has no data set {dataset!r}."
        return f"gave an answer that is not neuPrint's ({type(error).__name__})."
