"""What a job reaches over HTTP, other than kernelwatch: GitHub's OIDC issuer, and a folder of downloads."""

import base64
import json
import secrets
import subprocess
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def openssl(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout


class Services(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        self.downloads = folder / "downloads"
        self.downloads.mkdir()
        self.key = folder / "issuer.pem"
        openssl("genrsa", "-out", self.key, "2048")
        self.claims_by_bearer: dict[str, dict[str, str]] = {}
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=str(self.downloads)))
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def grant_id_token(self, claims: dict[str, str]) -> dict[str, str]:
        """Returns the variables of a job that has `id-token: write`."""
        bearer = secrets.token_hex()
        self.claims_by_bearer[f"Bearer {bearer}"] = claims
        return {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/id-token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": bearer,
        }

    def public_key(self) -> dict[str, str]:
        modulus = openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().removeprefix("Modulus=")
        return {"kty": "RSA", "alg": "RS256", "kid": "only", "e": "AQAB", "n": base64url(bytes.fromhex(modulus))}

    def id_token(self, authorization: str, audience: str) -> str:
        header = {"typ": "JWT", "alg": "RS256", "kid": "only"}
        now = int(time.time())
        claims = {
            **self.claims_by_bearer[authorization],
            "iss": self.url,
            "aud": audience,
            "iat": now,
            "exp": now + 300,
        }
        signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, claims))
        return f"{signed}.{base64url(openssl('dgst', '-sha256', '-sign', self.key, stdin=signed.encode()))}"


class Handler(SimpleHTTPRequestHandler):
    server: Services

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        match url.path:
            case "/.well-known/openid-configuration":
                self.reply({"jwks_uri": f"{self.server.url}/.well-known/jwks"})
            case "/.well-known/jwks":
                self.reply({"keys": [self.server.public_key()]})
            case "/id-token":
                [audience] = parse_qs(url.query)["audience"]
                self.reply({"value": self.server.id_token(self.headers["Authorization"], audience)})
            case _:
                super().do_GET()

    def reply(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
