#!/usr/bin/python3
"""An agent that logs in to Procura, delegates to a sub-agent, and has it make one call.

It needs Debian's python3-requests, python3-jwt and python3-cryptography, and two Ed25519 keys.
"""
import argparse
import json
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urljoin

import jwt
import requests

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("service", help="the service's URL: ORIGIN/api/NAME or ORIGIN/mcp/NAME")
parser.add_argument("target", help="the path to POST to, or the MCP tool to call")
parser.add_argument("arguments", type=json.loads, help="the call's arguments, as JSON")
parser.add_argument("--agent", nargs=2, required=True, metavar=("CLIENT_ID", "KEY_FILE"))
parser.add_argument("--sub-agent", nargs=2, required=True, metavar=("CLIENT_ID", "KEY_FILE"))
parser.add_argument("--budget", nargs=2, required=True, metavar=("AMOUNT", "CURRENCY"), help="the sub-agent's")
given = parser.parse_args()
origin = urljoin(given.service, "/").rstrip("/")


def send(method, url, token=None, headers=(), **more):
    bearer = {"Authorization": f"Bearer {token}"} if token else {}
    return requests.request(method, url, headers={**bearer, **dict(headers)}, timeout=60, **more)


def body_of(response):
    if not response.ok:
        sys.exit(f"refused with {response.status_code}: {response.text}")
    return response.json()


def assertion(client_id, key_file, **claims):
    """Proves who an agent is, once. The audience is the server's origin, not its token endpoint."""
    claims.update(iss=client_id, sub=client_id, aud=origin, jti=str(uuid.uuid4()), exp=int(time.time()) + 60)
    return jwt.encode(claims, Path(key_file).read_bytes(), algorithm="EdDSA")


def get_token(**form):
    form.update(
        resource=given.service,
        client_assertion_type="urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        client_assertion=assertion(*given.agent),
    )
    return body_of(send("POST", f"{origin}/oauth/token", data=form))


def delegate(**grant):
    """Logs in, and exchanges that token for one of the sub-agent's. `grant` describes a new grant, or names one."""
    granted = get_token(
        grant_type="urn:ietf:params:oauth:grant-type:token-exchange",
        subject_token=get_token(grant_type="client_credentials")["access_token"],
        subject_token_type="urn:ietf:params:oauth:token-type:access_token",
        actor_token=assertion(*given.sub_agent, delegator=given.agent[0]),
        actor_token_type="urn:ietf:params:oauth:token-type:jwt",
        authorization_details=json.dumps([{"type": "aadp_authority", **grant}]),
    )
    return granted["access_token"], granted["authorization_details"][0]["identifier"]


def call_api(token):
    """Returns whether the call succeeded, what was said, and why Procura stopped it, if it did."""
    response = send("POST", given.service + given.target, token, json=given.arguments)
    is_problem = response.headers.get("Content-Type", "").startswith("application/problem+json")
    problem = response.json() if is_problem else {}
    return response.ok, problem.get("detail", response.text), problem


def call_tool(token):
    """The same for MCP, whose version 2026-07-28 needs no session."""
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": given.target}
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": given.target, "arguments": given.arguments, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers["Accept"] = "application/json, text/event-stream"
    response = send("POST", given.service, token, headers, json=message)
    events = [line[5:] for line in response.content.splitlines() if line.startswith(b"data:")]
    reply = json.loads(events[-1]) if events else body_of(response)
    result = reply.get("result") or sys.exit(reply["error"]["message"])
    said = " ".join(part.get("text", "") for part in result.get("content", []))
    return not result.get("isError"), said, result.get("_meta", {}).get("procura/outcome", {})


call = call_tool if given.service.startswith(f"{origin}/mcp/") else call_api
amount, currency = given.budget
token, grant = delegate(limits={"budgets": [{"amount": amount, "currency": currency}]})
print(f"{given.agent[0]} gave {given.sub_agent[0]} {amount} {currency}", flush=True)

succeeded, said, outcome = call(token)
if "approval_required" in (outcome.get("outcome"), outcome.get("status")):
    print(f"waiting for approval {outcome['approvalId']}", flush=True)
    answer = {"status": "pending"}
    while answer["status"] == "pending":
        answer = body_of(send("GET", f"{origin}/v1/own/approvals/{outcome['approvalId']}?wait=50s", token))
        token, _ = delegate(identifier=grant)  # A person may take longer than a token lasts.
    if answer["status"] != "approved":
        sys.exit(f"{answer['status']} {answer.get('note', '')}".strip())
    succeeded, said, _ = call(token)
if not succeeded:
    sys.exit(said)
print(f"done: {said}")
