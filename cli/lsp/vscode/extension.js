const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = (context) => {
  const command = workspace.getConfiguration("opgraft").get("path");
  const client = new LanguageClient("opgraft", { command, args: ["lsp"] }, { documentSelector: ["opgraft"] });
  context.subscriptions.push(client);
  return client.start();
};
