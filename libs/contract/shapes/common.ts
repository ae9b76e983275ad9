import { IntersectionType } from '@nestjs/swagger';
import type { ReasonCode } from '#libs/domain';
import { LARGEST_PAGE } from '../limits';
import { PROBLEM_STATUS, type ProblemCode } from '../problem';
import { Accepts, Has, MayHave } from './field';
import { anyObject, anyText, count, flag, integer, oneOf, orNull, reasonCode, ref } from './rules';

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- a shape with no fields refuses every field
export class EmptyRequest {}

export class ProjectQuery {
  @Accepts(ref, 'The project, if not `default`') readonly project?: string;
}

export class PageQuery {
  @Accepts(integer(1, LARGEST_PAGE), 'How many at most; 500 by default') readonly limit?: number;
  @Accepts(count, 'The `next` of the page before') readonly after?: number;
}

export class ProjectPageQuery extends IntersectionType(PageQuery, ProjectQuery) {}

export class ProjectListQuery extends ProjectPageQuery {
  @Accepts(flag, 'Of every project that the token may see') readonly allProjects?: boolean;
}

export class ForceQuery {
  @Accepts(flag, 'Go ahead even though it is in use') readonly force?: boolean;
}

export class Page {
  @Has(orNull(count), 'Pass this as `after` for more; null at the end') readonly next!: number | null;
}

/** RFC 9457. */
export class Problem {
  @Has(anyText, 'Always `about:blank`: go by `code`') readonly type!: string;
  @Has(anyText, 'The name of the HTTP status') readonly title!: string;
  @Has(integer(400, 599), 'The HTTP status') readonly status!: number;
  @Has(oneOf(Object.keys(PROBLEM_STATUS)), 'A stable name for the kind of problem') readonly code!: ProblemCode;
  @Has(anyText, 'The cause') readonly detail!: string;
  @MayHave(anyText, 'The field at fault') readonly field?: string;
  @MayHave(reasonCode, 'The code of the cause, for some of those that have a remedy') readonly reasonCode?: ReasonCode;
  @MayHave(anyObject, 'The values that go with `reasonCode`') readonly reasonValues?: object;
}
