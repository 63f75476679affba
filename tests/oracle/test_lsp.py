"""The language server, through pytest-lsp's client with Neovim's capabilities."""

import json
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
import pytest_lsp
from lsprotocol import types as lsp

from support import OPGRAFT, ROOT

pytestmark = pytest.mark.asyncio


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig(server_command=[str(OPGRAFT), "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=pytest_lsp.client_capabilities("neovim")))
    yield
    await lsp_client.shutdown_session()


async def opened(client, path, marked):
    """Opens a text in which `$` is the cursor, and gives the parameters for a request there."""
    before = marked.partition("$")[0].split("\n")
    item = lsp.TextDocumentItem(path.as_uri(), "opgraft", 1, marked.replace("$", ""))
    client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    position = lsp.Position(len(before) - 1, len(before[-1].encode("utf-16-le")) // 2)
    return {"text_document": lsp.TextDocumentIdentifier(item.uri), "position": position}


async def test_diagnostics_follow_the_typing(client, tmp_path):
    path = tmp_path / "é 1.rules"
    at = await opened(client, path, 'rule r { match Relu(x) emit named(x, "😀") + $Rellu(x) }')
    [mistake] = client.diagnostics[path.as_uri()]
    assert mistake.range.start == at["position"] and "Rellu" in mistake.message and "`Relu`" in mistake.message
    change = lsp.TextDocumentContentChangeWholeDocument("rule r { match Relu(x) emit Abs(x) }")
    version = lsp.VersionedTextDocumentIdentifier(version=2, uri=path.as_uri())
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(version, [change]))
    await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    assert not client.diagnostics[path.as_uri()]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("rule r {\n  match HardS$\n", "HardSigmoid"),
        ("rule r {\n  match Conv(x, w, str$\n", "strides"),
        ("rule r { match ov.HSig$(x) emit x }", "ov.HSigmoid"),
        ("fn twice(n) = 2 * n\nrule r { match Relu(x) where tw$ }", "twice"),
        ('import "std/hs$', "std/hswish"),
    ],
)
async def test_completion_in_unfinished_text(client, tmp_path, text, label):
    at = await opened(client, tmp_path / "a.rules", text)
    assert label in [item.label for item in await client.text_document_completion_async(lsp.CompletionParams(**at))]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rule r { match Hard$Sigmoid(x) emit x }", "alpha: float = 0.2"),
        ("## Doubles it.\nfn twice(n) = 2 * n\nrule r { match Relu(x) emit tw$ice(x) }", "Doubles it."),
    ],
)
async def test_hover(client, tmp_path, text, shown):
    at = await opened(client, tmp_path / "a.rules", text)
    assert shown in (await client.text_document_hover_async(lsp.HoverParams(**at))).contents.value


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('import "./b.rules"\nrule r { match dou$bled(x) emit x }', "pattern doubled(x) = x + x"),
        ('import "std/hsigmoid"\nrule r { match rel$u6(x) emit x }', "pattern relu6(x) = "),
    ],
)
async def test_go_to_definition(client, tmp_path, text, line):
    (tmp_path / "b.rules").write_text("# Shared.\n\npattern doubled(x) = x + x\n")
    at = await opened(client, tmp_path / "a.rules", text)
    place = await client.text_document_definition_async(lsp.DefinitionParams(**at))
    lines = Path(unquote(urlparse(place.uri).path)).read_text().splitlines()
    assert lines[place.range.start.line].startswith(line)


async def test_formatting(client, tmp_path):
    at = await opened(client, tmp_path / "a.rules", "rule r{match Relu(x)# why\nemit x}")
    request = lsp.DocumentFormattingParams(at["text_document"], lsp.FormattingOptions(4, True))
    [edit] = await client.text_document_formatting_async(request)
    assert edit.new_text == "rule r {\n  match Relu(x)  # why\n  emit x\n}\n"


async def test_the_textmate_grammar_knows_every_keyword():
    words = set(re.findall(r'word<"(\w+)">', (ROOT / "lang" / "grammar.hpp").read_text()))
    grammar = json.dumps(json.loads((ROOT / "cli" / "lsp" / "vscode" / "opgraft.tmLanguage.json").read_text()))
    assert words and words - set(re.findall(r"[a-z_]+", grammar.replace("\\\\b", " "))) == set()
