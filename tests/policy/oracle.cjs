// Asks the real Cedar engine, and prints its answers as JSON for cedar_test.c.
//   oracle.cjs cases SEED COUNT    random policies, each with its outcome for one request
//   oracle.cjs schema              our schema as Cedar reads it, and its faults in our packs
'use strict';
const fs = require('fs');
const path = require('path');
const cedar = require('../peers/node_modules/@cedar-policy/cedar-wasm/nodejs');

const uid = (type, id) => ({type, id});
const extension = (fn, arg) => ({__extn: {fn, arg}});
const request = {
    principal: uid('User', 'ann'),
    action: uid('Action', 'read'),
    resource: uid('Disk::File', 'a'),
    context: {n: 7, s: 'a*b', on: true, list: [1, 2], inner: {n: -1, deep: {on: false}},
              from: extension('ip', '10.1.2.3'), at: extension('datetime', '1969-12-31T23:00:00Z')},
    entities: [
        {uid: uid('User', 'ann'), attrs: {n: 3, s: 'é', boss: {__entity: uid('User', 'bob')}},
         tags: {a: 1, ab: 'b'}, parents: [uid('Group', 'dev')]},
        {uid: uid('User', 'bob'), attrs: {n: 4, inner: {n: 0}}, parents: [uid('Group', 'all')]},
        {uid: uid('Group', 'dev'), attrs: {}, parents: [uid('Group', 'all')]},
        {uid: uid('Action', 'read'), attrs: {}, parents: [uid('Action', 'any')]},
        {uid: uid('Disk::File', 'a'), attrs: {s: ''}, parents: [uid('Disk::File', 'root')]},
    ],
};

let state;
function below(limit) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor(state / 2 ** 32 * limit);
}
const pick = (choices) => choices[below(choices.length)];
const words = (text) => text.trim().split(/\s+/);
const calls = (name, texts) => words(texts).map((text) => `${name}("${text}")`);

const entities = words(`User::"ann" User::"bob" User::"nobody" Group::"dev" Group::"all"
    Disk::File::"a" Disk::File::"root" Action::"any"`);
const leaves = {
    Bool: words('true false context.on context.inner.deep.on'),
    Long: words(`0 1 -1 2 7 007 --3 1000 9223372036854775807 -9223372036854775808 4294967296
        context.n principal.n principal.boss.n context["inner"]["n"] resource.n`),
    Text: words(String.raw`"" "a" "ab" "aab" "abab" "a*b" "é" "\u{e9}" "\x61" "a\n" "\0" "\"" "\\"
        "\u{0_061}" context.s principal.s resource.s`),
    Entity: [...entities, ...words('principal action resource principal.boss')],
    Set: words('[] context.list [2,1,1] [1,] [[],[1]] ["a",1]'),
    Record: words('context context.inner {} {n:0} {"n":-1,deep:{on:false},}'),
    Ip: ['context.from', ...calls('ip', `10.1.2.3 10.1.2.3/32 10.0.0.0/8 10.1.2.128/25 10.1.2.3/8
        0.0.0.0/0 127.0.0.1 127.0.0.1/7 224.0.0.1 224.0.0.0/3 239.1.1.1/4 ::1 ::1/127 ::/0 ff02::1
        FF00::/8 ff00::/7 1:2:3:4:5:6:7:: 1:2:3:4:5:6:7:8 01.2.3.4 1.2.3 1.2.3.4/33 1.2.3.4/08
        1.2.3.4/ ::ffff:1.2.3.4 1::2::3 00001:: ::1/129`)],
    Decimal: calls('decimal', `0.0 -0.0 1.5 1.5000 01.50 -0.0001 -1.5 922337203685477.5807
        -922337203685477.5808 922337203685477.5808 1.23456 1 1. .5 +1.0`),
    Datetime: ['context.at', ...calls('datetime', `1970-01-01 1969-12-31 2024-02-29 0000-01-01
        9999-12-31T23:59:59.999Z 1970-01-01T01:00:00+0100 1969-12-31T22:30:00.000-0130
        2023-02-29 2024-00-10 2024-01-00 2024-1-1 2024-01-01T24:00:00Z 2024-01-01T00:00:60Z
        2024-01-01T00:00:00 2024-01-01T00:00:00.5Z 2024-01-01T00:00:00+2400`)],
    Duration: calls('duration', `0ms 1d 24h -1d2h3m4s5ms 90m 1500ms -1500ms 1m1ms 23h
        9223372036854775807ms -9223372036854775808ms 9223372036854775808ms 106751991168d
        1h1d 1s1s 1 d - 1.5h`),
    pattern: words(String.raw`"" "*" "**" "a*" "*b" "a*b" "a\*b" "*a*b*" "ab*ab" "*ab*ab" "a*a*b"
        "é*" "\u{2a}" "*\\" "a"`),
    attribute: words('n s boss inner absent "n" inner.n inner.deep.on boss.inner.n n.n absent.n'),
    type: words('User Group Disk::File File Action'),
    order: words('< <= > >= == !='),
    literal: entities,
};
const forms = {
    Bool: ['!(%Bool)', '!!(%Bool)', '(%Bool) && (%Bool)', '%Bool || %Bool', '%Bool && %Bool || %Bool',
        '%Long %order %Long', '%Datetime %order %Datetime', '%Duration %order %Duration',
        '%Text == %Text', '%Entity != %Entity', '%Set == %Set', '%Record == %Record', '%Ip == %Ip',
        '%Decimal == %Decimal', '(%Any) %order (%Any)', '%Text like %pattern', '%Text like %pattern',
        '%Entity has %attribute', '%Record has %attribute', '%Entity is %type',
        '%Entity is %type in %Entity', '%Entity in %Entity', '%Entity in [%Entity, %Entity]',
        '%Entity in %Set', '%Set.contains(%Any)', '%Set.contains(%Long)', '%Set.containsAll(%Set)',
        '%Set.containsAny(%Set)', '%Set.isEmpty()', '%Entity.hasTag(%Text)',
        'principal.getTag(%Text) == %Long', '%Ip.isIpv4()', '%Ip.isIpv6()', '%Ip.isLoopback()',
        '%Ip.isMulticast()', '%Ip.isInRange(%Ip)', '%Decimal.lessThan(%Decimal)',
        '%Decimal.lessThanOrEqual(%Decimal)', '%Decimal.greaterThan(%Decimal)',
        '%Decimal.greaterThanOrEqual(%Decimal)'],
    Long: ['%Long + %Long', '%Long - %Long', '%Long * %Long', '-(%Long)', '%Record.n',
        '%Duration.toMilliseconds()', '%Duration.toSeconds()', '%Duration.toMinutes()',
        '%Duration.toHours()', '%Duration.toDays()'],
    Set: ['[%Long]', '[%Long, %Long]', '[%Any, %Any]', '[%Entity]'],
    Record: ['{n: %Long}', '{s: %Any, n: %Long}'],
    Datetime: ['%Datetime.offset(%Duration)', '%Datetime.toDate()'],
    Duration: ['%Datetime.toTime()', '%Datetime.durationSince(%Datetime)'],
};
const types = Object.keys(leaves).filter((name) => /^[A-Z]/.test(name));

function fill(form, depth) {
    return form.replace(/%(\w+)/g, (_, type) => generate(type, depth));
}

function generate(type, depth) {
    if (type === 'Any')
        return generate(pick(types), depth);
    if (!types.includes(type) || depth === 0)
        return pick(leaves[type]);
    if (below(40) === 0)
        return `(${generate('Any', depth - 1)})`;
    if (below(15) === 0)
        return fill(`(if %Bool then %${type} else %${type})`, depth - 1);
    if (forms[type] && (type === 'Bool' || below(2)))
        return fill(pick(forms[type]), depth - 1);
    return pick(leaves[type]);
}

// Drops, doubles or replaces one token, to compare what the two parsers refuse.
function damage(text) {
    const tokens = text.match(/"(?:\\.|[^"\\])*"|\w+|::|[=!<>]=|&&|\|\||\S/g);
    const at = below(tokens.length);
    const stray = words(String.raw`, ; ( ) [ ] - ! . :: if in is has true x 1 "a" "\q" "\*" "\x80"
        "\u{d800}" 9223372036854775808 principal == @a`);
    tokens[at] = pick(['', `${tokens[at]} ${tokens[at]}`, pick(stray)]);
    return tokens.join(' ');
}

function policy() {
    const constraint = () => below(8) ? '' :
        pick([' == %literal', ' in %literal', ' is %type', ' is %type in %literal']);
    const action = below(8) ? '' : pick([' == Action::"read"', ' in Action::"any"', ' in []',
        ' in [Action::"x", Action::"any"]', ' == Disk::Action::"read"', ' == User::"ann"']);
    const annotations = below(8) ? '' : pick(['@id("a") ', '@if @b("") ', '@a @a ', '// c\n']);
    const conditions = pick(['when { %Bool }', 'when { %Bool }', 'unless { %Bool }',
        'when { %Bool } unless { %Bool }']);
    const text = fill(`${annotations}permit (principal${constraint()}, action${action}, ` +
        `resource${constraint()}) ${conditions};`, 1 + below(3));
    return below(6) ? text : damage(text);
}

function outcome(text) {
    const answer = cedar.isAuthorized({...request, policies: {staticPolicies: text}});
    if (answer.type !== 'success')
        return 'refused';
    if (answer.response.diagnostics.errors.length)
        return 'failed';
    return answer.response.decision === 'allow' ? 'satisfied' : 'unsatisfied';
}

function cases(seed, count) {
    state = Number(seed);
    const texts = Array.from({length: Number(count)}, policy);
    return {...request, cases: texts.map((text) => ({text, outcome: outcome(text)}))};
}

function schema() {
    const read = (...parts) => fs.readFileSync(path.join(__dirname, '../../policy', ...parts), 'utf8');
    const text = read('rvm.cedarschema');
    const packs = fs.readdirSync(path.join(__dirname, '../../policy/packs'));
    const faults = packs.flatMap((name) => {
        const answer = cedar.validate({schema: text, policies: {staticPolicies: read('packs', name)}});
        return answer.errors ?? [...answer.validationErrors, ...answer.validationWarnings];
    });
    return {...cedar.schemaToJson(text).json[''], packs, faults};
}

const [verb, ...rest] = process.argv.slice(2);
console.log(JSON.stringify({cases, schema}[verb](...rest)));
