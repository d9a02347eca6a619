// check_build.js DIR PUBLIC_KEY_HEX: a build's inventory under CycloneDX's own validator, and its
// provenance under Sigstore's DSSE encoding and Node's Ed25519. Prints the statement.
'use strict';

const assert = require('node:assert');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { Spec, Validation } = require('@cyclonedx/cyclonedx-library');
const { dsse } = require('@sigstore/core');

const [folder, keyHex] = process.argv.slice(2);
const read = (name) => fs.readFileSync(path.join(folder, name));

async function main() {
  const validator = new Validation.JsonStrictValidator(Spec.Version.v1dot6);
  assert.strictEqual(await validator.validate(read('inventory.json').toString()), null);

  const x = Buffer.from(keyHex, 'hex').toString('base64url');
  const key = crypto.createPublicKey({ format: 'jwk', key: { kty: 'OKP', crv: 'Ed25519', x } });
  const envelope = JSON.parse(read('provenance.json'));
  const body = Buffer.from(envelope.payload, 'base64');
  const signature = Buffer.from(envelope.signatures[0].sig, 'base64');
  const message = dsse.preAuthEncoding(envelope.payloadType, body);
  assert(crypto.verify(null, message, key, signature), 'the signature does not hold');
  for (const { name, digest } of JSON.parse(body).subject) {
    assert.strictEqual(crypto.createHash('sha256').update(read(name)).digest('hex'), digest.sha256);
  }
  console.log(body.toString());
}

main();
