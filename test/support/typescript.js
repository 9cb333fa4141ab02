import { relative } from 'node:path';
import ts from 'typescript';
import { ROOT } from './index.js';

/** What the compiler has against `files`, as a user's strict project would see them. */
export function typeErrors(files) {
  const program = ts.createProgram(files, {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ESNext,
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
  });
  return ts.getPreEmitDiagnostics(program).map(({ file, start, messageText }) => {
    const where =
      file && `${relative(ROOT, file.fileName)}:${file.getLineAndCharacterOfPosition(start).line + 1}`;
    return `${where}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
  });
}
