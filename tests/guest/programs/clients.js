// Node's own clients, against the mock of remote.c.
const dns = require("node:dns/promises");

async function main() {
  const response = await fetch(process.argv[2]);
  process.stdout.write(await response.text());
  console.log((await dns.resolve4("mock.test")).join());
}

main();
