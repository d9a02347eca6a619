// Prints the newest version that a folder's file names give, such as 1.10.0.txt.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const semver = require('semver');

const folder = process.argv[2] ?? '/workspace';
const versions = fs.readdirSync(folder).map((name) => path.parse(name).name);
console.log(semver.maxSatisfying(versions, '*'));
