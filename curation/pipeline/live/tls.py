"""Which servers are trusted, for FFmpeg's connections and for Python's."""

import os
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import certifi
from cryptography import x509

from curation.core.errors import UsageError

_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}


@dataclass(frozen=True)
class Trust:
    """The certificates that a server's own must go back to.

    Attributes:
        file: Holds them.
        name: The name that the server's certificate must be for, if not that of the URL's host.
    """

    file: str
    name: str | None = None

    @classmethod
    def of_system(cls) -> Self:
        """FFmpeg's builds in av bring no certificates, and look for none."""
        named = os.environ.get("SSL_CERT_FILE")
        return cls(named or ssl.get_default_verify_paths().cafile or certifi.where())

    @classmethod
    def of_camera(cls, certificate: Path) -> Self:
        """A camera's certificate is seldom for the address that the camera has been given."""
        try:
            found = x509.load_pem_x509_certificates(certificate.read_bytes())
            names = _names_in(found[0])
        except OSError as error:
            raise UsageError(f"{certificate} cannot be read ({error.strerror}).") from error
        except ValueError as error:
            raise UsageError(
                f'{certificate} is no certificate in PEM format, with "BEGIN CERTIFICATE".'
            ) from error
        if len(found) > 1:
            raise UsageError(
                f"{certificate} holds {len(found)} certificates. Give the camera's own alone, "
                "or name a file of authorities in SSL_CERT_FILE."
            )
        if not names:
            raise UsageError(
                f"{certificate} is for no name that TLS can check. Have the camera make a "
                "certificate with a host name, such as camera.local, and not only an IP address."
            )
        return cls(str(certificate.absolute()), names[0])

    def ffmpeg_options(self) -> dict[str, str]:
        options = {"tls_verify": "1", "ca_file": self.file}
        if self.name:
            options["verifyhost"] = self.name
        return options

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(self.file)
        except OSError as error:
            raise ssl.SSLError(0, f"no certificates can be read from {self.file}") from error
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a camera's need not be self-signed
        context.check_hostname = self.name is None
        return context

    def objection_to(self, url: str, timeout: float) -> str | None:
        """Why TLS fails with this server, if it does. FFmpeg says only "Input/output error"."""
        parts = urlsplit(url)
        if parts.scheme not in _PORTS:
            return None
        server = (parts.hostname, parts.port or _PORTS[parts.scheme])
        try:
            with socket.create_connection(server, timeout) as line:
                self.context().wrap_socket(line, server_hostname=parts.hostname).close()
        except ssl.SSLError as error:
            return tls_cause(error)
        except OSError:
            return None
        return None


def tls_cause(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its TLS certificate is not trusted ({error.verify_message.rstrip('.')}). Name a "
            "camera's own certificate with --certificate, or your authority's in SSL_CERT_FILE"
        )
    return f"TLS failed ({error.strerror})"


def _names_in(certificate: x509.Certificate) -> list[str]:
    """As TLS has it, the common name counts only if there is no other, and is no IP address."""
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            kinds = x509.DNSName | x509.IPAddress
            names = [str(each.value) for each in extension.value if isinstance(each, kinds)]
            if names:
                return names
    common = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return [str(each.value) for each in common if not str(each.value).replace(".", "").isdecimal()]
