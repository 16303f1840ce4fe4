import subprocess

from services.process import HOST

from support.command import BINARY


def self_signed(directory):
    """The files of a certificate for this host, and of its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    make = [BINARY.with_name("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-noenc"]
    names = ["-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}"]
    subprocess.run(
        [*make, *names, "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    return certificate, key
