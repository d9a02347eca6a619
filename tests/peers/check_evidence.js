// node check_evidence.js FOLDER JWKS_FILE
//
// Checks a run's evidence with no code of rvm's: the receipts with `canonicalize` and Node's
// Ed25519, the report with `jose`, and the checkpoint from the C2SP and RFC 9162 definitions.
// Prints {receipts, claims} as JSON, or throws.
'use strict';

const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const canonicalize = require('canonicalize');
const jose = require('jose');

const sha256 = (...parts) =>
    parts.reduce((hash, part) => hash.update(part), crypto.createHash('sha256')).digest();
const digestName = (bytes) => `sha256:${sha256(bytes).toString('hex')}`;

function signedBy(jwk, message, signature) {
    const key = crypto.createPublicKey({ key: jwk, format: 'jwk' });
    return crypto.verify(null, Buffer.from(message), key, signature);
}

function checkReceipts(lines, jwks) {
    return lines.map((line, seq) => {
        const at = `line ${seq + 1}`;
        const envelope = JSON.parse(line);
        const { payload, signature } = envelope;
        assert.equal(canonicalize(envelope), line, `${at} is not canonical`);
        assert.deepEqual(Object.keys(envelope), ['payload', 'signature'], `${at}: members`);
        assert.equal(signature.alg, 'EdDSA', `${at}: alg`);
        assert.equal(signature.kid, payload.issuer_id, `${at}: kid`);
        assert.match(signature.sig, /^[0-9a-f]{128}$/, `${at}: sig`);
        const jwk = jwks.keys.find((key) => key.kid === signature.kid);
        assert.ok(jwk, `${at}: unknown signer`);
        const bytes = Buffer.from(signature.sig, 'hex');
        assert.ok(signedBy(jwk, canonicalize(payload), bytes), `${at}: bad signature`);
        assert.equal(payload.seq, seq, `${at}: seq`);
        assert.equal(new Date(payload.issued_at).toISOString(), payload.issued_at, `${at}: time`);
        const link = seq === 0 ? undefined : digestName(lines[seq - 1]);
        assert.equal(payload.previousReceiptHash, link, `${at}: link`);
        return payload;
    });
}

function merkleRoot(entries) {
    if (entries.length === 1) return sha256(Buffer.of(0), entries[0]);
    let split = 1;
    while (split * 2 < entries.length) split *= 2;
    const halves = [entries.slice(0, split), entries.slice(split)];
    return sha256(Buffer.of(1), ...halves.map(merkleRoot));
}

function checkCheckpoint(note, lines, launch, jwk) {
    const origin = `rvm/partition/${launch.partition}`;
    const text = `${origin}\n${lines.length}\n${merkleRoot(lines).toString('base64')}\n`;
    const start = `${text}\n\u2014 ${origin} `;
    assert.ok(note.startsWith(start) && note.endsWith('\n'), 'the checkpoint is of another log');
    const seal = Buffer.from(note.slice(start.length), 'base64');
    const id = sha256(`${origin}\n`, Buffer.of(1), Buffer.from(jwk.x, 'base64url'));
    assert.deepEqual(seal.subarray(0, 4), id.subarray(0, 4), 'checkpoint: key id');
    assert.ok(signedBy(jwk, text, seal.subarray(4)), 'checkpoint: bad signature');
}

async function checkReport(token, launch, jwks) {
    const options = { algorithms: ['EdDSA'], typ: 'eat+jwt', requiredClaims: ['iat', 'eat_nonce'] };
    const { payload: claims } = await jose.jwtVerify(token, jose.createLocalJWKSet(jwks), options);
    assert.equal(launch.report_digest, digestName(token), 'report: not the one named');
    for (const name of ['partition', 'artifact', 'sandbox_backend', 'launch_digest'])
        assert.equal(claims[name], launch[name], `report: ${name}`);
    const measurements = claims.rvm_measurements;
    assert.equal(claims.launch_digest, digestName(canonicalize(measurements)), 'launch digest');
    assert.equal(measurements.container, launch.artifact, 'report: container');
    assert.equal(measurements.policy, launch.policy_digest, 'report: policy');
    return claims;
}

async function main(folder, jwksFile) {
    const decoder = new TextDecoder('utf-8', { fatal: true });
    const read = (name) => decoder.decode(fs.readFileSync(path.join(folder, name)));
    const jwks = JSON.parse(fs.readFileSync(jwksFile, 'utf8'));
    const lines = read('receipts.jsonl').split('\n');
    assert.equal(lines.pop(), '', 'the last line is cut short');

    const payloads = checkReceipts(lines, jwks);
    const launch = payloads[0];
    assert.equal(launch.type, 'rvm:launch');
    assert.equal(payloads.at(-1).type, 'rvm:exit', 'there is no exit receipt');
    const jwk = jwks.keys.find((key) => key.kid === launch.issuer_id);
    checkCheckpoint(read('checkpoint'), lines, launch, jwk);
    const launched = launch.decision === 'allow';
    const claims = launched ? await checkReport(read('attestation.jwt'), launch, jwks) : null;
    console.log(JSON.stringify({ receipts: lines.length, claims }));
}

main(...process.argv.slice(2)).catch((error) => {
    console.error(error.message);
    process.exitCode = 1;
});
