// Writes a Llama of one small layer, in GGUF 3, that answers everything with the letter z.
'use strict';
const fs = require('node:fs');

const WIDTH = 32;
const ALIGNMENT = 32;
const [U32, I32, F32, STRING, ARRAY] = [4, 5, 6, 8, 9];
const [UNKNOWN, CONTROL, BYTE] = [2, 3, 6];
const TENSOR_OF_F32 = 0;

const bytesOf = (array) => Buffer.from(array.buffer);
const u32 = (value) => bytesOf(Uint32Array.of(value));
const u64 = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
const f32 = (value) => bytesOf(Float32Array.of(value));
const string = (text) => Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
const encoders = { [U32]: u32, [I32]: u32, [F32]: f32, [STRING]: string };

function pair(key, type, value) {
    const parts = Array.isArray(value)
        ? [u32(ARRAY), u32(type), u64(value.length), ...value.map(encoders[type])]
        : [u32(type), encoders[type](value)];
    return Buffer.concat([string(key), ...parts]);
}

const hex = (byte) => byte.toString(16).toUpperCase().padStart(2, '0');
const tokens = ['<unk>', '<s>', '</s>', ...Array.from({ length: 256 }, (_, byte) => `<0x${hex(byte)}>`)];
const favourite = tokens.indexOf(`<0x${hex('z'.charCodeAt(0))}>`);

const pairs = [
    pair('general.architecture', STRING, 'llama'),
    pair('llama.context_length', U32, 512),
    pair('llama.embedding_length', U32, WIDTH),
    pair('llama.feed_forward_length', U32, WIDTH),
    pair('llama.block_count', U32, 1),
    pair('llama.attention.head_count', U32, 1),
    pair('llama.attention.layer_norm_rms_epsilon', F32, 1e-5),
    pair('tokenizer.ggml.model', STRING, 'llama'),
    pair('tokenizer.ggml.tokens', STRING, tokens),
    pair('tokenizer.ggml.scores', F32, tokens.map(() => 0)),
    pair('tokenizer.ggml.token_type', I32, tokens.map((_, id) => [UNKNOWN, CONTROL, CONTROL][id] ?? BYTE)),
];

// Every token has the same embedding, the layer adds nothing, and one row of the output is not zero.
const layer = ['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'];
const tensors = [
    ['token_embd', [WIDTH, tokens.length], () => 1],
    ['output', [WIDTH, tokens.length], (_, at) => Number(Math.floor(at / WIDTH) === favourite)],
    ...['output_norm', 'blk.0.attn_norm', 'blk.0.ffn_norm'].map((name) => [name, [WIDTH], () => 1]),
    ...layer.map((name) => [`blk.0.${name}`, [WIDTH, WIDTH], () => 0]),
];

const head = [Buffer.from('GGUF'), u32(3), u64(tensors.length), u64(pairs.length), ...pairs];
let data = Buffer.alloc(0);
for (const [name, shape, value] of tensors) {
    head.push(string(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(TENSOR_OF_F32), u64(data.length));
    data = Buffer.concat([data, bytesOf(Float32Array.from({ length: shape.reduce((a, b) => a * b) }, value))]);
}
const header = Buffer.concat(head);
const padding = Buffer.alloc((ALIGNMENT - (header.length % ALIGNMENT)) % ALIGNMENT);
fs.writeFileSync(process.argv[2], Buffer.concat([header, padding, data]));
