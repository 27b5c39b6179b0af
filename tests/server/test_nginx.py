"""Behind real nginx, with the configuration that the docs give."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from t2t_repro.server import limits
from tests.documents.toy_models import shouting
from tests.processes import wait_until
from tests.server.servers import Client, serve, toy_model

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
GUIDE = Path(__file__).parents[2] / "docs/server.md"


def configuration(upstream, port):
    [site] = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    site = re.sub(r"127.0.0.1:500\d", f"127.0.0.1:{upstream}", site)
    site = site.replace("server_name", f"listen 127.0.0.1:{port}; server_name")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    return f"daemon off; master_process off; pid pid; events {{}} http {{ {folders} {site} }}"


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_texts_files_and_the_page_work_under_a_sub_path(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        proxy = Client(free)
    root, proxy.address = proxy.address, f"{proxy.address}/t2t"
    with serve(toy_model(shouting()), keys=["sesame"]) as direct:
        Path("nginx.conf").write_text(configuration(direct.port, proxy.port))
        command = [NGINX, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as nginx:
            try:
                wait_until(lambda: nginx.poll() is not None or Path("pid").exists())
                answer = proxy.translate("A cat.", {"Origin": root}, api_key="sesame")
                assert answer.json()["translatedText"] == "A CAT."
                assert proxy.get("").url == f"{proxy.address}/"
                assert "panes.js" in proxy.get("/page.js").text
                assert [proxy.get(own).status_code for own in ("/metrics", "//metrics")] == [
                    403
                ] * 2

                content = b"A cat." + b" " * 3_000_000
                uploaded = proxy.upload("é 1.txt", content, api_key="sesame")
                assert uploaded.json()["translatedFileUrl"].startswith(
                    f"{proxy.address}/download_file/"
                )
                assert proxy.download(uploaded).content == content.upper()

                # A client cannot pass for another by naming an address itself.
                monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 5_000_000)
                assert proxy.upload("a.txt", content, 1, api_key="sesame").ok
                assert (
                    proxy.upload("a.txt", content[:2_200_000], 2, api_key="sesame").status_code
                    == 429
                )
            finally:
                nginx.terminate()
