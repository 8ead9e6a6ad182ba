"""A fake Hugging Face Hub, with the endpoints that a push and a download call."""

import base64
import hashlib
import http.server
import json
import re
from urllib.parse import unquote, urlsplit

REPO_PATH_PATTERN = re.compile(
    r"(?:/api)?/datasets/(?P<repo_id>[^/]+/[^/]+)(?:/(?P<action>[\w-]+)/(?P<revision>[^/]+)/?(?P<file>.*))?"
)


def add_commit(repo, title, files):
    """Append a commit whose tree is `files` to `repo`, and return its id."""
    commit_id = hashlib.sha1(repr((title, files)).encode()).hexdigest()
    repo["commits"].append({"id": commit_id, "title": title, "files": files})
    return commit_id


def compute_oid(content):
    return hashlib.sha1(content).hexdigest()


class FakeHubHandler(http.server.BaseHTTPRequestHandler):
    """Serves `repos`, which maps a repository's id to its `private` flag and its `commits`."""

    def __init__(self, *args, repos):
        self.repos = repos
        super().__init__(*args)

    def log_message(self, *_):
        pass

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        match = REPO_PATH_PATTERN.fullmatch(path)
        if path == "/api/validate-yaml":
            self.send_content({})
        elif path == "/api/repos/create":
            self.create_repo(json.loads(body))
        elif match and match["repo_id"] in self.repos:
            self.handle_repo_request(body, **match.groupdict())
        else:
            self.send_content({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_POST = do_GET

    def create_repo(self, request):
        repo_id = f"{request['organization']}/{request['name']}"
        exists = repo_id in self.repos
        if not exists:
            is_private = request.get("private", request.get("visibility") == "private")
            self.repos[repo_id] = {"private": is_private, "commits": []}
            add_commit(self.repos[repo_id], "initial commit", {".gitattributes": b""})
        self.send_content({"url": self.get_repo_url(repo_id)}, 409 if exists else 200)

    def handle_repo_request(self, body, repo_id, action, revision, file):
        repo = self.repos[repo_id]
        commit = next((commit for commit in repo["commits"] if commit["id"] == revision), repo["commits"][-1])
        files = commit["files"]
        match action:
            case "preupload":
                defaults = {"uploadMode": "regular", "shouldIgnore": False}
                uploads = [{"path": upload["path"], **defaults} for upload in json.loads(body)["files"]]
                self.send_content({"files": uploads})
            case "commit":
                self.apply_commit(repo_id, dict(files), body)
            case "commits":
                defaults = {"authors": [], "date": "2025-01-01T00:00:00.000Z", "message": ""}
                log = [{"id": entry["id"], "title": entry["title"], **defaults} for entry in repo["commits"]]
                self.send_content(log[::-1])
            case "tree":
                tree = [
                    {"type": "file", "path": path, "size": len(content), "oid": compute_oid(content)}
                    for path, content in files.items()
                ]
                self.send_content(tree)
            case "resolve":
                headers = {"ETag": f'"{compute_oid(files[file])}"', "X-Repo-Commit": commit["id"]}
                self.send_content(files[file], headers=headers)
            case _:
                siblings = [{"rfilename": path} for path in files]
                self.send_content(
                    {"id": repo_id, "sha": commit["id"], "private": repo["private"], "siblings": siblings}
                )

    def apply_commit(self, repo_id, files, body):
        header, *operations = map(json.loads, body.splitlines())
        for operation in operations:
            path = operation["value"]["path"]
            files.pop(path, None)
            if operation["key"] == "file":
                files[path] = base64.b64decode(operation["value"]["content"])
        commit_id = add_commit(self.repos[repo_id], header["value"]["summary"], files)
        commit_url = f"{self.get_repo_url(repo_id)}/commit/{commit_id}"
        self.send_content({"commitUrl": commit_url, "commitOid": commit_id})

    def get_repo_url(self, repo_id):
        return f"http://{self.headers['Host']}/datasets/{repo_id}"

    def send_content(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
