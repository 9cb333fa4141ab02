const options = { 'ts-jest': { tsconfig: '../tasks/tsconfig.lib.json', diagnostics: false } };
const { TRANSFORMER } = process.env;

module.exports = { transform: { '\\.ts$': [TRANSFORMER, options[TRANSFORMER] ?? {}] } };
