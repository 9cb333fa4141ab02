import { httpUrlRule } from '../shared/http-url.js';

export const httpUrl = httpUrlRule({
  allowQuery: true,
  complaint: 'must not hold a user name or a password. Use "token".',
});
