// The official clients, with no settings of their own.
'use strict';
const Anthropic = require('@anthropic-ai/sdk');
const OpenAI = require('openai');

const messages = [{ role: 'user', content: 'Hello' }];
const showRefusal = (error) => console.log(error.constructor.name, error.message);

async function main() {
    const chat = new OpenAI().chat.completions;
    console.log((await chat.create({ model: 'small', messages })).choices[0].message.content);
    let text = '';
    const streamed = { model: 'small', messages, stream: true, stream_options: { include_usage: true } };
    for await (const piece of await chat.create(streamed)) text += piece.choices[0]?.delta.content ?? '';
    console.log(text);

    const claude = new Anthropic().messages;
    const question = { model: 'small', max_tokens: 64, messages };
    console.log((await claude.create(question)).content[0].text);
    console.log(await claude.stream(question).finalText());

    await chat.create({ model: 'large', messages }).catch(showRefusal);
    await claude.create(question, { maxRetries: 0 }).catch(showRefusal);
}

main();
