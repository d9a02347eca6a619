// What a host that holds its own key can do to its evidence. The result goes to standard output.
//
//   forge.js report HOST_KEY_FILE REPORT EDIT   EDIT is code that changes `claims` or `header`, or
//                                               sets `text` to the claims' exact bytes
//   forge.js pem JWKS                           the TPM's key, as tpm2_checkquote takes it
const crypto = require('node:crypto');
const fs = require('node:fs');

const [kind, keyFile, file, edit] = process.argv.slice(2);
const { keys } = JSON.parse(fs.readFileSync(keyFile));
const encode = (bytes) => Buffer.from(bytes).toString('base64url');

if (kind === 'pem') {
  const key = keys.find((jwk) => jwk.kty === 'EC');
  process.stdout.write(crypto.createPublicKey({ key, format: 'jwk' }).export({ type: 'spki', format: 'pem' }));
} else {
  const key = crypto.createPrivateKey({ key: Buffer.from(keys[0].privateKey, 'base64'), format: 'der', type: 'pkcs8' });
  const read = (path) => fs.readFileSync(path, 'utf8').split('.').slice(0, 2)
    .map((part) => JSON.parse(Buffer.from(part, 'base64url')));
  const [header, claims] = read(file);
  const text = new Function('header', 'claims', 'claimsOf', 'fs', 'encode', `let text; ${edit}; return text`)(
    header, claims, (path) => read(path)[1], fs, encode);
  const signed = `${encode(JSON.stringify(header))}.${encode(text ?? JSON.stringify(claims))}`;
  const signature = header.alg === 'none' ? '' : encode(crypto.sign(null, Buffer.from(signed), key));
  process.stdout.write(`${signed}.${signature}`);
}
