// Work for compute.sh.
'use strict';

function arithmetic() {
    let sum = 0;
    for (let number = 1; number < 1.5e8; number++) sum += Math.sqrt(number);
    return sum;
}

function objects() {
    const tree = (depth) => (depth ? { left: tree(depth - 1), right: tree(depth - 1) } : null);
    const size = (node) => (node ? 1 + size(node.left) + size(node.right) : 0);
    let total = 0;
    for (let round = 0; round < 1000; round++) total += size(tree(15));
    return total;
}

for (const work of [arithmetic, objects]) {
    const start = performance.now();
    const result = work();
    console.log(work.name, (performance.now() - start) / 1000, result);
}
